"""The user's own clusters, embeddings and tables, in the forms that other tools leave them in."""

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_result
from kappavelo.cli import main
from matplotlib.collections import LineCollection
from tool_output import BARCODES, COUNTS, UNSPLICED, loom

ROWS = np.arange(35)[::-1]
TABLE = pd.DataFrame(
    {"UMAP-1": ROWS / 8, "UMAP-2": -ROWS / 4 + 0.125, "Cluster": np.array(["Müller, glia", "T cell"])[ROWS % 2]},
    pd.Index([f"{BARCODES[row]}-1" for row in ROWS], name="Barcode"),
)
CSV = TABLE.to_csv()
SAVED = {
    "Loupe": CSV.encode(),
    "Excel's UTF-8": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "a German Excel": TABLE.to_csv(sep=";", decimal=",").encode("cp1252"),
    "Unicode text": TABLE.to_csv(sep="\t").encode("utf-16"),
    "quoted decimal commas": TABLE.to_csv(decimal=",").encode(),
    "a title and empty cells": ("Export 2,,,,\n,,,,\n" + CSV.replace("\n", ",\n") + ",,,,\n").encode(),
    "a line of totals": (CSV + "Total,1,2,\n").encode(),
    "write.csv": TABLE.rename_axis("").to_csv(quoting=2).encode(),
    "write.table": TABLE.to_csv(sep=" ", quoting=2, index_label=False).encode(),
    "row numbers": TABLE.reset_index().to_csv().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_of_cells_reads_the_same_however_it_was_saved(form, tmp_path):
    (tmp_path / "cells.csv").write_bytes(SAVED[form])
    found = kv.read(loom(tmp_path), annotation=tmp_path / "cells.csv")
    assert list(found.obs_names) == list(TABLE.index)
    assert_same(found.layers["unspliced"], UNSPLICED[ROWS])
    assert_same(found.obsm, {"X_umap": TABLE.iloc[:, :2].to_numpy()})
    assert found.obs.to_dict("list") == {"Cluster": TABLE["Cluster"].tolist()}


@pytest.mark.parametrize(("decimal", "thousands"), [".,", ",."])
def test_the_coordinates_tell_what_parts_thousands(decimal, thousands, tmp_path):
    TABLE.assign(depth=f"1{thousands}234", share=0.125).to_csv(tmp_path / "cells.csv", sep=";", decimal=decimal)
    obs = kv.read(loom(tmp_path), annotation=tmp_path / "cells.csv").obs
    assert (set(obs["depth"]), set(obs["share"])) == ({1234}, {0.125})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("4.25", "4.2.5"), "Line 2 has '4.2.5' as its 'UMAP-1'"),
        (CSV + CSV.splitlines()[1], "Line 37 .* there already"),
        (CSV[:-22], "Line 36 has 2 fields"),
        (CSV.partition("\n")[2], "line of column names"),
        ("", "empty"),
    ],
)
def test_a_table_that_cannot_be_read_is_named_with_its_line(text, message, tmp_path):
    (tmp_path / "cells.csv").write_text(text, "utf-8")
    with pytest.raises(kv.InputError, match=f"cells.csv.*{message}"):
        kv.read(loom(tmp_path), annotation=tmp_path / "cells.csv")


def test_the_command_line_takes_an_embedding_and_clusters_from_two_tables(tree, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(tree.obsm.pop("X_umap"), tree.obs_names, ["umap_1", "umap_2"]).to_csv("umap.csv")
    tree.obs.pop("clusters").cat.codes.rename("seurat_clusters")[::-1].to_csv("clusters.csv")
    kv.write(tree, "counts.h5ad")
    tables = "--annotation umap.csv --annotation clusters.csv --color seurat_clusters"
    assert main(f"run counts.h5ad -o out.h5ad {tables} --root 0".split()) == 0
    vel = kv.read("out.h5ad")
    assert vel.obs["seurat_clusters"].tolist() == result.obs["clusters"].cat.codes.tolist()
    assert_same(vel.obsm["X_umap"], result.obsm["X_umap"], 1e-12)
    assert vel.uns["kappavelo"]["direction"]["guides"]["agreement"].item() > 0.3


def test_any_embedding_gets_arrows_and_an_unusable_one_is_passed_over(tree, result, tmp_path):
    points = tree.obsm.pop("X_umap")
    text = pd.DataFrame({"a": "x", "b": "y"}, tree.obs_names)
    tree.obsm.update(X_text=text, X_none=points * np.nan, UMAP=pd.DataFrame(points, tree.obs_names, ["x", "y"]))
    vel = kv.kappa_velo(tree)
    assert {key for key in vel.obsm if key not in tree.obsm} == {"kappavelo_pcs", "velocity_UMAP"}
    assert_same(vel.obsm["velocity_UMAP"], result.obsm["velocity_umap"])
    kv.add_results(tree, vel)
    kv.write(vel, tmp_path / "vel.rds")
    for adata in (vel, tree, kv.read(tmp_path / "vel.rds")):
        assert kv.pl.stream(adata).findobj(LineCollection)
        assert kv.pl.stream(adata, "umap").findobj(LineCollection)


@pytest.mark.parametrize("dtype", [int, float, "category"])
def test_numbered_clusters_are_clusters(tree, dtype):
    tree.obs["number"] = tree.obs["clusters"].cat.codes.astype(dtype)
    expected = kv.kappa_velo(tree, cluster_key="clusters", root="stage 1", lineage=[("stage 1", "stage 2")])
    for root in (0, "0"):
        vel = kv.kappa_velo(tree, cluster_key="number", root=root, lineage=zip([0], ["1"], strict=True))
        assert_same_result(vel, expected, slots=["layers"])
    assert vel.uns["kappavelo"]["direction"]["by_cluster"].index[0] == "0"
    ax = kv.pl.stream(vel)
    assert [len(ax.figure.axes), len(ax.child_axes)] == [1, 0]


def test_a_root_that_could_be_a_cluster_or_a_cell_is_refused(tree):
    tree.obs["leiden"] = tree.obs["clusters"].cat.codes.astype(str)
    tree.obs_names = list(map(str, range(700)))
    for root in (0, "0", [0, 1]):
        with pytest.raises(kv.InputError, match=r"could mean clusters .* or cells. Give a mask"):
            kv.kappa_velo(tree, cluster_key="leiden", root=root)


def test_an_object_with_its_annotation_on_disk_is_refused(tree, tmp_path):
    pytest.importorskip("xarray")
    kv.write(tree, tmp_path / "tree.zarr")
    for call in (kv.kappa_velo, kv.pp.select_genes, lambda adata: kv.write(adata, tmp_path / "x.h5ad")):
        with pytest.raises(kv.InputError, match="read_lazy"):
            call(anndata.experimental.read_lazy(tmp_path / "tree.zarr"))


def test_only_coordinates_become_embeddings_and_labels_stay_apart(tmp_path):
    columns = {"colour": ["#ff0000", "#00ff00"], "leiden_R": ["1,1", "1,10"], "sub": ["1.1", "1.10"]}
    columns |= {name: [1, 2] for name in ("harmony_snn_res.0.5", "harmony_snn_res.0.8", "NPC1", "NPC2")}
    table = pd.DataFrame({name: np.resize(values, 35) for name, values in columns.items()}).assign(cell=TABLE.index)
    table.to_csv(tmp_path / "cells.csv", index=False)
    found = kv.read(loom(tmp_path), annotation=tmp_path / "cells.csv")
    assert not found.obsm
    assert found.obs.to_dict("list") == table.drop(columns="cell").to_dict("list")


@pytest.mark.parametrize("names", [[f"A{i}" for i in range(40)], list(map(str, range(40)))], ids=["wells", "numbers"])
def test_the_counts_tell_which_column_names_the_cells(names, tmp_path):
    counts = kv.read(loom(tmp_path))
    counts.obs_names, counts.obsm["X_own"] = names, UNSPLICED[:, :2] * 1.0
    kv.write(counts, tmp_path / "counts.h5ad")
    table = TABLE.reset_index(names="i7").assign(well=np.array(names)[ROWS])
    table.iloc[0, :4] = None
    table.to_csv(tmp_path / "cells.csv")
    found = kv.read(tmp_path / "counts.h5ad", annotation=tmp_path / "cells.csv")
    assert_same(found.layers["unspliced"], UNSPLICED[ROWS])
    assert_same(found.obsm["X_own"], counts.obsm["X_own"][ROWS])


def test_two_columns_that_could_number_the_cells_are_refused(tmp_path):
    counts = kv.read(loom(tmp_path))
    counts.obs_names = list(map(str, range(40)))
    kv.write(counts, tmp_path / "counts.h5ad")
    TABLE.reset_index(drop=True).assign(number=ROWS).to_csv(tmp_path / "cells.csv")
    with pytest.raises(kv.InputError, match="'number' could name the cells"):
        kv.read(tmp_path / "counts.h5ad", annotation=tmp_path / "cells.csv")


def test_a_column_of_samples_tells_repeated_barcodes_apart(tmp_path):
    pd.concat([TABLE.assign(sample=name) for name in "ba"]).to_csv(tmp_path / "cells.csv")
    files = [loom(tmp_path, "a"), loom(tmp_path, "b", counts=COUNTS + 1)]
    found = kv.read(files, annotation=tmp_path / "cells.csv")
    assert_same(found.layers["unspliced"], np.vstack([UNSPLICED[ROWS] + 1, UNSPLICED[ROWS]]))
