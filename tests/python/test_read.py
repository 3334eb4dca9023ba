"""Each tool's output, as it is written and as it gets damaged."""

import gzip
import shutil

import anndata
import h5py
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import assert_same, dense
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse
from tool_output import (
    AMBIGUOUS,
    BARCODES,
    IDS,
    SPLICED,
    SYMBOLS,
    UNSPLICED,
    WRITERS,
    alevin_fry,
    kb_nac,
    loom,
    made,
    old_starsolo,
    starsolo,
)


def assert_counts(adata, spliced=SPLICED + AMBIGUOUS, unspliced=UNSPLICED):
    assert all(sparse.issparse(adata.layers[name]) for name in ("spliced", "unspliced"))
    assert_same(adata.layers["spliced"], spliced)
    assert_same(adata.layers["unspliced"], unspliced)


def gzip_all(folder):
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("packed", [False, True])
def test_every_form_gives_the_same_counts_from_its_top_folder(writer, packed, tmp_path):
    writer(tmp_path)
    if packed:
        gzip_all(tmp_path)
    adata = kv.read(tmp_path)
    assert_counts(adata)
    assert adata.var_names.is_unique
    assert all(barcode in name for barcode, name in zip(BARCODES, adata.obs_names, strict=True))


@pytest.mark.parametrize("writer", WRITERS)
def test_ambiguous_counts_go_where_the_user_says(writer, tmp_path):
    path = writer(tmp_path)
    assert_counts(kv.read(path, ambiguous="drop"), SPLICED)
    assert_counts(kv.read(path, ambiguous="unspliced"), SPLICED, UNSPLICED + AMBIGUOUS)


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    folder = starsolo(tmp_path)
    clean = kv.read(folder)
    for path in folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" * (path.suffix == ".tsv") + path.read_bytes().replace(b"\n", b"\r\n"))
    found = kv.read(folder / "spliced.mtx")
    assert_counts(found)
    assert_same(found.var, clean.var)
    assert found.obs_names.equals(clean.obs_names)


def test_repeated_and_odd_symbols_are_all_kept(tmp_path):
    for writer in (starsolo, loom):
        assert list(kv.read(writer(tmp_path)).var_names[:4]) == ["Twin", "Twin-1", "NA", "Gène"]


def test_starsolos_filtered_cells_win_over_its_raw_ones(tmp_path):
    raw = starsolo(tmp_path).with_name("raw")
    raw.mkdir()
    (raw / "spliced.mtx").touch()
    assert_counts(kv.read(tmp_path))


def test_a_loom_without_ambiguous_counts(tmp_path):
    with h5py.File(path := loom(tmp_path), "r+") as file:
        del file["layers/ambiguous"]
    assert_counts(kv.read(path), SPLICED)


def test_lamanno_matrices_are_aligned_by_their_own_barcodes(tmp_path):
    for name, counts, cells in (("spliced", SPLICED, slice(0, 30)), ("unspliced", UNSPLICED, slice(None, 9, -1))):
        io.mmwrite(tmp_path / f"{name}.mtx", sparse.coo_matrix(counts[cells]))
        (tmp_path / f"{name}.barcodes.txt").write_text("\n".join(BARCODES[cells]))
        (tmp_path / f"{name}.genes.txt").write_text("\n".join(IDS))
    row = np.arange(len(BARCODES))[:, None]
    assert_counts(kv.read(tmp_path)[BARCODES], SPLICED * (row < 30), UNSPLICED * (row > 9))


@pytest.mark.parametrize("name", ["kb_nac", "kb_nac_no_mature", "kb_lamanno"])
def test_kbs_matrices_agree_with_its_own_h5ad(real_data, name):
    folder = real_data / "data/formats" / name
    own = kv.read(folder / "adata.h5ad")
    found = kv.read(folder)
    found.var_names = found.var["gene_id"].to_numpy()
    assert_counts(found[own.obs_names, own.var_names], *(dense(own.layers[kind]) for kind in ("spliced", "unspliced")))


def test_real_files_keep_all_their_counts(real_data):
    formats = real_data / "data/formats"
    with h5py.File(formats / "velocyto.loom") as file:
        totals = {
            "velocyto.loom": file["matrix"][()].sum(),
            "alevin_fry": io.mmread(formats / "alevin_fry/alevin/quants_mat.mtx", spmatrix=False).sum(),
        }
    layers = anndata.read_h5ad(formats / "tidesurf.h5ad").layers
    totals["tidesurf.h5ad"] = sum(layer.sum() for name, layer in layers.items() if name)
    for name, total in totals.items():
        layers = kv.read(formats / name).layers
        assert layers["spliced"].sum() + layers["unspliced"].sum() == pytest.approx(total)


def test_samples_are_joined_by_gene_id_and_named_after_their_folders(tmp_path):
    first, second = starsolo(tmp_path / "day1"), loom(tmp_path / "day2", "day2", genes=slice(None, 1, -1))
    joined = kv.read([first, second])
    assert joined.obs["sample"].tolist() == ["day1"] * 40 + ["day2"] * 40
    assert list(joined.var_names[joined.var["gene_id"].argsort()][:2]) == ["Twin", "Twin-1"]
    expected = np.vstack([UNSPLICED, UNSPLICED * (np.arange(len(IDS)) > 1)])
    assert_same(joined[:, joined.var["gene_id"].argsort()].layers["unspliced"], expected)


def test_barcodes_that_repeat_across_samples_are_told_apart(tmp_path):
    joined = kv.read({"a": starsolo(tmp_path / "x"), "b": starsolo(tmp_path / "y")})
    assert list(joined.obs_names[[0, 40]]) == [f"a:{BARCODES[0]}", f"b:{BARCODES[0]}"]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_truncated_file_is_named(writer, packed, tmp_path):
    writer(tmp_path)
    if packed:
        gzip_all(tmp_path)
    largest = max((path for path in tmp_path.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 2 // 3])
    with pytest.raises(kv.InputError, match=f"{largest.name}.*truncated"):
        kv.read(tmp_path)


@pytest.mark.parametrize("header", ["12 39 5", "4000000000 4000000000 5", "12 40 900000000000"])
def test_a_header_that_cannot_be_true_is_refused(header, tmp_path):
    (starsolo(tmp_path) / "unspliced.mtx").write_text(
        f"%%MatrixMarket matrix coordinate integer general\n{header}\n1 1 1\n"
    )
    with pytest.raises(kv.InputError, match=r"unspliced\.mtx.*header declares"):
        kv.read(tmp_path)


def test_containers_of_absurd_size_are_refused_unread(tmp_path):
    for name, shape in (("huge.loom", (10**5, 10**9)), ("huge.h5ad", (10**7, 10**5))):
        with h5py.File(tmp_path / name, "w") as file:
            for layer in ("spliced", "unspliced"):
                file.create_dataset(f"layers/{layer}", shape, "f4", chunks=(64, 64))
        with pytest.raises(kv.InputError, match=f"{name}.*declares"):
            kv.read(tmp_path / name)


def test_places_without_one_set_of_counts_are_named(tmp_path):
    with pytest.raises(kv.InputError, match=f"{tmp_path.name} holds no spliced"):
        kv.read(tmp_path)
    with pytest.raises(kv.InputError, match="does not exist"):
        kv.read(tmp_path / "sample.loom")
    anndata.AnnData(SPLICED).write_h5ad(tmp_path / "plain.h5ad")
    with pytest.raises(kv.InputError, match=r"plain\.h5ad.*no 'spliced' and 'unspliced'"):
        kv.read(tmp_path / "plain.h5ad")
    shutil.copy(loom(tmp_path), tmp_path / "other.loom")
    with pytest.raises(kv.InputError, match="several sets"):
        kv.read(tmp_path)


def test_a_zarr_store_reads_like_an_h5ad(tree, tmp_path):
    kv.write(tree, tmp_path / "tree.zarr")
    found = kv.read(tmp_path)
    assert_same(found.layers, tree.layers)
    pd.testing.assert_frame_equal(found.obs, tree.obs)


def test_kbs_loom_its_filtered_cells_and_its_batches(real_data):
    formats = real_data / "data/formats"
    whole = kv.read(formats / "kb_filtered/counts_unfiltered")
    assert_counts(kv.read(formats / "kb_loom"), *(dense(whole.layers[kind]) for kind in ("spliced", "unspliced")))
    assert kv.read(formats / "kb_loom").obs_names.equals(whole.obs_names)
    assert list(kv.read(formats / "kb_filtered").var_names[:2]) == ["Gene0", "Gene1"]
    batches = kv.read(formats / "kb_batch")
    assert batches.obs["sample"].value_counts().to_dict() == {"A": 400, "B": 400}
    assert batches.obs_names.is_unique


def test_symbols_and_samples_that_stand_beside_the_counts(tmp_path):
    made(alevin_fry(tmp_path / "af").parent, **{"gene_id_to_name.tsv": map("\t".join, zip(IDS, SYMBOLS, strict=True))})
    unfiltered = kb_nac(tmp_path / "kb")
    made(
        shutil.copytree(unfiltered, tmp_path / "kb/counts_filtered"), **{"cells_x_genes.barcodes.prefix.txt": "AC" * 20}
    )
    made(unfiltered, **{"cells_x_genes.genes.names.txt": SYMBOLS})
    made(tmp_path / "kb", **{"matrix.sample.barcodes": "CA", "matrix.cells": ["second", "first"]})
    for tool in ("af", "kb"):
        assert list(kv.read(tmp_path / tool).var_names[:4]) == ["Twin", "Twin-1", "NA", "Gène"]
    assert kv.read(tmp_path / "kb").obs["sample"].tolist() == ["first", "second"] * 20


def test_nf_cores_folders(tmp_path):
    for sample in ("day1", "day2"):
        folder = starsolo(tmp_path / sample)
        made(folder.with_name("velocyto_raw"), **{"spliced.mtx": []})
        folder.rename(folder.with_name("velocyto_filtered"))
    assert_counts(kv.read(tmp_path / "day1"))
    assert set(kv.read(sorted(tmp_path.rglob("velocyto_filtered"))).obs["sample"]) == {"day1", "day2"}


def test_spanning_reads_of_a_loom_are_unspliced(tmp_path):
    with h5py.File(path := loom(tmp_path), "r+") as file:
        file["layers/spanning"] = SPLICED.T
    assert_counts(kv.read(path), unspliced=UNSPLICED + SPLICED)


@pytest.mark.parametrize("options", [{"sep": "\t", "quoting": 1}, {"sep": ","}, {"sep": ";", "quoting": 1}])
def test_lists_with_quotes_or_commas_give_the_same_names(options, tmp_path):
    folder = starsolo(tmp_path)
    (folder / "features.tsv").write_bytes((folder / "features.tsv").read_bytes().replace(b"Gene_A", b"ARF1,2"))
    clean = kv.read(folder)
    assert clean.var_names[4] == "ARF1,2"
    for path in folder.glob("*.tsv"):
        pd.read_csv(path, sep="\t", header=None, na_filter=False).to_csv(path, header=False, index=False, **options)
    assert_same(kv.read(folder).var, clean.var)
    assert list(kv.read(folder).obs_names) == BARCODES


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
def test_a_store_that_lacks_a_chunk_is_refused(tree, part, lazy, tmp_path):
    kv.write(tree, path := tmp_path / "tree.zarr")
    layers = zarr.open_group(path / "layers", mode="r+", use_consolidated=False)
    with anndata.settings.override(auto_shard_zarr_v3=False):
        anndata.io.write_elem(layers, "spliced", tree.layers["spliced"], dataset_kwargs={"chunks": (300,)})
    zarr.consolidate_metadata(path)
    assert_same(kv.read(path).layers, tree.layers)
    (path / "layers/spliced" / part / "c" / "1").unlink()
    with pytest.raises(kv.InputError, match="chunk of 'layers/spliced' is missing"):
        kv.read(path, lazy=lazy)


@pytest.mark.parametrize(("part", "value"), [("indices", 10**9), ("indptr", 0)])
def test_a_sparse_layer_that_points_outside_its_shape_is_refused(tree, part, value, tmp_path):
    kv.write(tree, path := tmp_path / "tree.h5ad")
    with h5py.File(path, "r+") as file:
        file["layers/spliced"][part][-1] = value
    with pytest.raises(kv.InputError, match="damaged"):
        kv.read(path)


@pytest.mark.parametrize("writer", [starsolo, old_starsolo, kb_nac, alevin_fry])
@settings(max_examples=40)
@given(choice=st.integers(0, 4), kept=st.floats(0, 1), n_more_cut=st.integers(1, 4))
def test_a_file_cut_anywhere_gives_an_error_or_all_the_counts(writer, choice, kept, n_more_cut, tmp_path):
    clean = kv.read(folder := writer(tmp_path))
    path = sorted(folder.iterdir())[choice % len(list(folder.iterdir()))]
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)][:-n_more_cut])
    try:
        found = kv.read(folder)
    except kv.InputError:
        return
    assert_counts(found)
    assert (list(found.obs_names), list(found.var_names)) == (BARCODES, list(clean.var_names))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_hole_of_zero_bytes_neither_crashes_nor_hangs(writer, tmp_path):
    writer(tmp_path)
    path = max((path for path in tmp_path.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    text = path.read_bytes()
    start = text.index(b"GCOL") + 16 if b"GCOL" in text else len(text) // 2  # HDF5's heap of texts
    path.write_bytes(text[:start] + bytes(64) + text[start + 64 :])
    with pytest.raises(kv.InputError, match=f"{path.name}.*damaged"):
        kv.read(tmp_path)
