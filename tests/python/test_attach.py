"""Matching counts to cells that the user has analysed under other names."""

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same
from tool_output import BARCODES, COUNTS, IDS, UNSPLICED, barcodes, loom, starsolo

# A few barcodes occur in both samples, as they do by chance.
SECOND = BARCODES[:4] + barcodes(36, 1)
KEPT = np.r_[0:35, 40:70][::-1]
EXPECTED = np.vstack([UNSPLICED, UNSPLICED + 1])[KEPT]


@pytest.fixture
def looms(tmp_path):
    return [loom(tmp_path, "s1"), loom(tmp_path, "s2", SECOND, COUNTS + 1)]


def analysed(names, genes=IDS, **obs):
    return anndata.AnnData(np.ones((len(names), len(genes))), pd.DataFrame(obs, names), pd.DataFrame(index=genes))


def two_samples(spelling):
    names = [spelling.format(barcode, n=1 + (i >= 40), m=2 - (i >= 40)) for i, barcode in enumerate(BARCODES + SECOND)]
    return list(np.array(names)[KEPT])


@pytest.mark.parametrize(
    "spelling", ["{}-{n}", "{}-{m}", "s{n}_{}", "{}-1_{n}", "s{n}_{}-1", "{}-1-s{n}", "treated {m}:{}", "{}.{n}"]
)
def test_cells_match_by_sample_and_barcode(looms, spelling, caplog):
    adata = analysed(two_samples(spelling))
    attached = kv.attach(adata, looms)
    assert_same(attached.layers["unspliced"], EXPECTED)
    assert attached.obs_names.equals(adata.obs_names)
    assert "Matched 65 of 65 cells and 12 of 12 genes" in caplog.text
    assert not adata.layers


@pytest.mark.filterwarnings("ignore:Observation names")
def test_bare_barcodes_need_the_sample_column(looms):
    adata = analysed(two_samples("{}-1"), donor=np.repeat(["left", "right"], 40)[KEPT])
    with pytest.raises(kv.InputError, match="4 barcodes are ambiguous"):
        kv.attach(adata, looms)
    assert_same(kv.attach(adata, looms, sample_key="donor").layers["unspliced"], EXPECTED)


def test_a_sample_without_counts_takes_none_from_another(looms):
    attached = kv.attach(analysed(two_samples("{}-{n}")), looms[0])
    assert_same(attached.layers["unspliced"], EXPECTED * (KEPT < 40)[:, None])
    assert attached.uns["attached"]["matched_cells"] == 35


def test_samples_with_the_same_barcodes_are_told_apart_by_name_or_not_at_all(tmp_path):
    looms = [loom(tmp_path, "s1"), loom(tmp_path, "s2", counts=COUNTS + 1)]
    assert_same(
        kv.attach(analysed([f"s2_{barcode}" for barcode in BARCODES]), looms).layers["unspliced"], UNSPLICED + 1
    )
    with pytest.raises(kv.InputError, match="ambiguous"):
        kv.attach(analysed([f"{barcode}-1" for barcode in BARCODES]), looms)


def test_swapped_files_are_noticed(looms):
    with pytest.raises(kv.InputError, match="which file is which"):
        kv.attach(analysed(two_samples("s{m}_{}")), looms)


@pytest.mark.parametrize(
    ("genes", "columns"),
    [
        (["Twin", "Twin.1", "Gene-A", "Gène"], [0, 1, 4, 3]),
        (["Twin-1", "Gene_B", "Twin"], [1, 5, 0]),
        ([f"{IDS[5]}.12", f"{IDS[1]}.3"], [5, 1]),
    ],
)
def test_genes_match_however_they_are_spelt(tmp_path, genes, columns):
    attached = kv.attach(analysed(BARCODES, genes), starsolo(tmp_path))
    assert_same(attached.layers["unspliced"], UNSPLICED[:, columns])


def test_nothing_in_common_is_an_error(looms):
    with pytest.raises(kv.InputError, match="No cell matches"):
        kv.attach(analysed(barcodes(20, 5)), looms)
    with pytest.raises(kv.InputError, match="No gene matches"):
        kv.attach(analysed(BARCODES, ["Actb"]), looms[0])
