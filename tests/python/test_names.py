"""Whatever the decoration and order, a cell or gene gets its own counts or none, or the call stops."""

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import dense
from hypothesis import given, settings
from hypothesis import strategies as st
from tool_output import barcodes, loom

pytestmark = pytest.mark.filterwarnings("ignore:(Observation|Variable) names")

N = 48
KEYS = {
    "droplets": lambda sample: barcodes(3, 99) + barcodes(N - 3, sample),
    "short barcodes": lambda _: [barcode[:8] for barcode in barcodes(N, 0)],
    "wells": lambda _: [f"{'ABCD'[i // 12]}{i % 12 + 1}" for i in range(N)],
    "numbers": lambda _: [str(i + 1) for i in range(N)],
    "split-pool": lambda sample: [f"{i + 1:02}_{(i * sample) % 96 + 1:02}_{i % 7 + 1:02}" for i in range(N)],
}
COUNTED = ["{key}", "{name}:{key}x", "run:{key}-1", "{name}_{key}"]
COUNTED_PLATES = ["{key}", "{name}:{key}.bam", "run:{key}_Aligned.sortedByCoord.out.bam", "{name}:{name}_{key}.bam"]
NAMED = ["{name}_{key}", "{name}:{key}", "{key}-{name}", "{name}_{key}-1", "{key}__{name}"]
UNNAMED = ["{key}", "{key}-1", "{key}-{n}", "{key}-1_{n}", "{key}.{n}", "other{n}_{key}", "WT_{name}_{key}"]


def counted(cells, values, genes=("g",), **var):
    """Each cell's or gene's counts are a number of its own."""
    values = np.reshape(values, (len(cells), -1)).astype(float)
    layers = {"spliced": values, "unspliced": values}
    return anndata.AnnData(obs=pd.DataFrame(index=cells), var=pd.DataFrame(var, list(genes)), layers=layers)


def mine(cells, genes=("g",), **obs):
    return anndata.AnnData(obs=pd.DataFrame(obs, list(cells)), var=pd.DataFrame(index=list(genes)))


def attached(kind, theirs, ours, samples, files, with_key, seed):
    """What the user's cells got, and their own numbers. The user has most cells of some `samples`."""
    rng = np.random.default_rng(seed)
    theirs = (COUNTED if kind in ("droplets", "short barcodes") else COUNTED_PLATES)[theirs]

    def cells(spelling, chosen, share):
        rows = [
            (spelling.format(key=key, name=f"s{n}", n=n), f"s{n}", 1000 + 100 * n + i)
            for n in chosen
            for i, key in enumerate(KEYS[kind](n))
            if rng.random() < share
        ]
        return zip(*(rows[i] for i in rng.permutation(len(rows))), strict=True)

    names, sample, values = cells(theirs, files, 1)
    counts = counted(list(names), values)
    counts.obs["sample"] = sample
    names, sample, values = cells(ours, samples, 0.8)
    found = kv.attach(mine(names, plate=sample), counts, sample_key="plate" if with_key else None)
    return dense(found.layers["spliced"])[:, 0], np.array(values)


SAMPLES = st.sets(st.integers(1, 4), min_size=1).map(sorted)
ARGUMENTS = {"kind": st.sampled_from(list(KEYS)), "theirs": st.integers(0, 3), "seed": st.integers(0, 1000)}


@settings(max_examples=150)
@given(**ARGUMENTS, ours=st.sampled_from(NAMED + UNNAMED), samples=SAMPLES, files=SAMPLES, with_key=st.booleans())
def test_a_cell_gets_its_own_counts_or_none(kind, theirs, ours, samples, files, with_key, seed):
    # Nothing could tell that a nameless sample is not the one that was counted.
    files = files if with_key or ours in NAMED else sorted({*files, *samples})
    try:
        found, own = attached(kind, theirs, ours, samples, files, with_key, seed)
    except kv.InputError:
        return
    assert ((found == own) | (found == 0)).all()


@settings(max_examples=100)
@given(**ARGUMENTS, ours=st.sampled_from(NAMED + UNNAMED), samples=SAMPLES, files=SAMPLES)
def test_a_cell_whose_sample_is_known_gets_its_own_counts(kind, theirs, ours, samples, files, seed):
    files = sorted({*files, samples[0]})
    found, own = attached(kind, theirs, ours, samples, files, ours in UNNAMED, seed)
    assert found.tolist() == (own * np.isin(own // 100 - 10, files)).tolist()


@pytest.mark.parametrize("spelling", ["{key}-{n}", "day{n}_{key}", "{key}"])
@pytest.mark.parametrize("files", [[0], [0, 1]])
def test_no_cell_gets_an_empty_droplet_of_another_sample(tree, spelling, files, tmp_path):
    keys, part, rng = np.array(barcodes(2000, 0)), np.arange(2000) % 2, np.random.default_rng(0)
    real = np.array([dense(tree.layers[kind]) for kind in ("spliced", "unspliced")])[:, :600]
    for n in files:
        layers = rng.poisson(real.mean(axis=1, keepdims=True) / 80, (2, 2000, tree.n_vars))
        layers[:, n:600:2] = real[:, n::2]
        raw = counted(keys, layers[0], tree.var_names)
        raw.layers["unspliced"] = layers[1]
        kv.write(raw, tmp_path / f"{'ab'[n]}.h5ad")
    cells = mine([spelling.format(key=key, n=n + 1) for key, n in zip(keys[:600], part, strict=False)], tree.var_names)
    found = kv.attach(cells, sorted(tmp_path.iterdir()))
    assert (dense(found.layers["spliced"]) == real[0] * np.isin(part[:600], files)[:, None]).all()


def test_the_same_cells_in_several_files_are_refused(tmp_path):
    rng, cells = np.random.default_rng(0), barcodes(200, 0)
    depth = rng.lognormal(2, 0.5, (200, 1))
    pieces = [rng.poisson(depth * (np.arange(12) // 6 == n), (3, 200, 12)) for n in range(2)]
    lanes = [rng.poisson(depth, (3, 200, 12)) for _ in range(2)]
    for parts in (pieces, lanes):
        with pytest.raises(kv.InputError, match="'s0' and 's1' hold the same cells"):
            kv.read([loom(tmp_path, f"s{n}", cells, counts) for n, counts in enumerate(parts)])
    plates = [rng.poisson(rng.permutation(depth), (3, 200, 12)) for _ in range(2)]
    assert kv.read([loom(tmp_path, f"s{n}", cells, counts) for n, counts in enumerate(plates)]).n_obs == 400


SYMBOLS = [
    "Dup",
    "Nkx2-1",
    "Dup",
    "Nkx2",
    "Dup",
    "2610203C22Rik",
    "a_b",
    "dl",
    "Dl",
    "AC1.1",
    "AC1.2",
    "Mir9",
    "Mir9-1",
]
SYMBOLS += [f"Gene{number}" for number in range(12)]
IDS = [f"ENSMUSG{number:011}" for number in range(len(SYMBOLS))]


def numbered(names, mark):
    return [name + (f"{mark}{n}" if (n := names[:i].count(name)) else "") for i, name in enumerate(names)]


REWRITINGS = {
    "anndata": lambda names: numbered(names, "-"),
    "Seurat": lambda names: [name.replace("_", "-") for name in numbered(names, ".")],
    "make.names": lambda names: numbered(["X" * name[0].isdigit() + name.replace("-", ".") for name in names], "."),
    "capitals": lambda names: [name.upper() for name in numbered(names, "-")],
    "scater": lambda names: [
        f"{name}_{i}" if names.count(name) > 1 else name for name, i in zip(names, IDS, strict=True)
    ],
    "versions": lambda _: [f"{gene}.7" for gene in IDS],
}


@settings(max_examples=60)
@given(st.sampled_from(list(REWRITINGS)), st.permutations(range(len(SYMBOLS))), st.integers(15, len(SYMBOLS)))
def test_a_gene_gets_its_own_counts_however_it_was_renamed(tool, order, n_kept):
    kept, own = np.array(order[:n_kept]), np.arange(len(SYMBOLS)) + 1
    counts = counted(["c"], own, numbered(SYMBOLS, "-"), gene_name=SYMBOLS, gene_id=IDS)
    found = kv.attach(mine(["c"], np.array(REWRITINGS[tool](SYMBOLS))[kept]), counts)
    # In capitals, nothing tells dl from Dl.
    lost = (tool == "capitals") & np.isin(kept, [7, 8])
    assert dense(found.layers["spliced"])[0].tolist() == (own[kept] * ~lost).tolist()


def test_a_repeat_that_the_counts_lack_gets_no_other_genes_counts():
    counts = counted(["c"], [1, 2, 3], ["X", "X-1", "Y"])
    assert dense(kv.attach(mine(["c"], ["X.2", "X", "Y"]), counts).layers["spliced"]).tolist() == [[0, 1, 3]]


def test_a_poor_match_of_genes_is_an_error():
    with pytest.raises(kv.InputError, match=r"Only 2 genes match.*'Other0'"):
        kv.attach(mine(["c"], [*SYMBOLS[-2:], *(f"Other{n}" for n in range(20))]), counted(["c"], range(25), SYMBOLS))


WELLS = KEYS["wells"](0)


def spelt(spelling, keys=WELLS):
    return [spelling.format(key) for key in keys]


def got(adata, counts, **options):
    return dense(kv.attach(adata, counts, **options).layers["spliced"])[:, 0].tolist()


@pytest.mark.parametrize("theirs", ["KO:{}.bam", "WT_treated:{}.bam", "KO_{}"])
def test_a_plate_takes_nothing_from_one_of_another_name(theirs):
    with pytest.raises(kv.InputError, match=r"No cell matches.*your name for it"):
        kv.attach(mine(spelt("WT_{}")), counted(spelt(theirs), range(1, N + 1)))


@pytest.mark.parametrize("names", [("GFP+", "GFP-"), ("0.1uM", "0.01uM"), ("day1", "day1_KO")])
def test_plates_with_similar_names_are_told_apart(names):
    counts = counted(spelt("run:{}_S1_L001.bam") * 2, range(1, 2 * N + 1))
    counts.obs["sample"] = np.repeat(names, N)
    assert got(mine(WELLS * 2, plate=np.repeat(names[::-1], N)), counts, sample_key="plate") == [
        *range(N + 1, 2 * N + 1),
        *range(1, N + 1),
    ]


def test_the_same_whole_names_match_although_barcodes_repeat():
    names = spelt("{}-1_1", barcodes(N, 0)) + spelt("{}-1_2", barcodes(N, 0))
    assert got(mine(names[::-1]), counted(names, range(1, 2 * N + 1))) == list(range(2 * N, 0, -1))


@pytest.mark.parametrize("spelling", ["WT_{}", "{}-1"])
def test_cells_of_one_sample_are_found_in_two_libraries(spelling):
    keys = barcodes(210, 0)
    counts = counted(spelt("WT:{}x", keys[:200]) + spelt("rerun:{}x", keys[200:]), range(1, 211))
    assert got(mine(spelt(spelling, keys)), counts) == list(range(1, 211))


@pytest.mark.parametrize("n_others", [0, 500])
def test_a_shallow_sample_is_of_the_file_unless_it_looks_like_its_other_barcodes(n_others):
    keys, depth = barcodes(80 + n_others, 0), np.r_[np.full(40, 600), np.full(40 + n_others, 100)]
    found = got(mine(keys[:80], donor=np.repeat(["a", "b"], 40)), counted(keys, depth), sample_key="donor")
    assert found == [600] * 40 + [0 if n_others else 100] * 40


def test_a_gene_without_a_usable_id_matches_by_its_symbol():
    adata = mine(["c"], SYMBOLS[13:])
    adata.var["gene_ids"] = ["NA", SYMBOLS[14], IDS[15], IDS[15], *IDS[17:]]
    counts = counted(["c"], range(1, 13), SYMBOLS[13:], gene_id=IDS[13:])
    assert dense(kv.attach(adata, counts).layers["spliced"])[0].tolist() == list(range(1, 13))
