"""The rpy2 route against real R, and against the R package's reticulate route."""

import os
import resource
import subprocess
import sys

import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_result
from matplotlib.collections import LineCollection

pytestmark = pytest.mark.usefixtures("robjects")


AWKWARD = """
suppressMessages(library(SingleCellExperiment))
counts <- matrix(1:12, 3, dimnames = list(c("a", "a", "b"), paste0("cell", 1:4)))
sce <- SingleCellExperiment(
    list(
        spliced = as(Matrix::Matrix(counts, sparse = TRUE), "TsparseMatrix"),
        unspliced = Matrix::Matrix(counts * 2, sparse = FALSE),
        late = DelayedArray::DelayedArray(counts)
    ),
    reducedDims = list(umap = matrix(1:8 / 2, 4)), metadata = list(note = "é", model = new("dgCMatrix"))
)
sce$`cell type` <- factor(c("z", "a", NA, "z"), c("z", "a"), ordered = TRUE)
sce$n <- c(1L, NA, 3L, 4L)
sce$nested <- DataFrame(x = 1:4)
altExp(sce, "protein") <- SummarizedExperiment(list(x = counts))
colPair(sce, "knn") <- SelfHits(1:2, 3:4, 4, x = c(0.5, 2))
sce
"""


def rscript(code, folder):
    done = subprocess.run(["Rscript", "-e", code], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_nothing_of_an_awkward_object_is_lost_silently(robjects, caplog):
    adata = kv.from_sce(robjects.r(AWKWARD))
    counts = np.arange(1, 13).reshape(4, 3)
    assert_same(adata.layers, {"spliced": counts, "unspliced": 2 * counts, "late": counts})
    assert list(adata.var_names) == ["a", "a", "b"]
    assert adata.obs["cell type"].dtype == pd.CategoricalDtype(["z", "a"], ordered=True)
    assert adata.obs["n"].isna().tolist() == [False, True, False, False]
    assert adata.obsp["knn"][1, 3] == 2
    assert adata.uns["note"] == "é"
    assert all(name in caplog.text for name in ("altExp protein", "colData$nested", "metadata$model"))


def test_an_object_survives_the_way_there_and_back(robjects):
    sce = robjects.r(AWKWARD)
    same = robjects.r("""function(x, y) c(
        identical(colData(x)[1:2], colData(y)), identical(dimnames(x), dimnames(y)),
        identical(reducedDims(x), reducedDims(y)), all(assay(x) == assay(y)), all(colPair(x) == colPair(y))
    )""")
    assert list(same(sce, kv.to_sce(kv.from_sce(sce)))) == [True] * 5


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_an_rpy2_object_goes_straight_in(tree, method):
    assert_same_result(method(kv.to_sce(tree)), method(tree))


def test_a_result_comes_back_whole_from_rds(result, tmp_path):
    kv.tl.veloviz(result)
    for _ in range(2):
        kv.write(result, tmp_path / "vel.rds")
    again = kv.read(tmp_path / "vel.rds")
    assert_same_result(again, result)
    assert_same(again.X, result.X)
    assert kv.pl.stream(again).findobj(LineCollection)


def test_a_changed_x_comes_back_from_rds(result, tmp_path):
    result.X = result.X.log1p()
    kv.write(result, tmp_path / "vel.rds")
    assert_same(kv.read(tmp_path / "vel.rds").X, result.X)


def test_both_routes_make_the_same_slots_and_numbers(robjects, tree, tmp_path):
    if not robjects.r('nzchar(system.file(package = "kappaVelo"))')[0]:
        pytest.skip("the R package is not installed")
    kv.write(tree, tmp_path / "counts.rds")
    kv.write(kv.kappa_velo(kv.read(tmp_path / "counts.rds"), cluster_key="clusters"), tmp_path / "vel.rds")
    rscript(
        """
        suppressMessages(library(kappaVelo)); library(testthat)
        r <- kappaVelo(readRDS("counts.rds"), clusters = "clusters")
        python <- readRDS("vel.rds")
        for (part in c(colData, reducedDims, colPairs)) expect_equal(as.list(part(python)), as.list(part(r)))
        for (part in c(assays, rowData, reducedDims, colPairs, metadata)) {
            expect_equal(as.list(part(altExp(python))), as.list(part(altExp(r))))
        }""",
        tmp_path,
    )


def test_a_seurat_file(robjects, real_data):
    path = real_data / "data/formats/seurat_v4.rds"
    adata, seurat = kv.read(path, ambiguous="drop"), robjects.r["readRDS"](str(path))
    total = robjects.r("function(x, name) sum(x@assays[[name]]@counts@x)")
    assert [adata.layers[name].sum() for name in ("spliced", "unspliced")] == [
        total(seurat, name)[0] for name in ("spliced", "unspliced")
    ]


def test_files_that_hold_no_counts_are_named(robjects, tmp_path):
    robjects.r["saveRDS"](robjects.r("1:3"), str(path := tmp_path / "numbers.rds"))
    with pytest.raises(kv.InputError, match=r"numbers\.rds.*not this integer"):
        kv.read(path)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(kv.InputError, match=r"numbers\.rds.*truncated"):
        kv.read(path)


def test_reading_and_writing_r_files_prints_nothing(tree, tmp_path):
    kv.write(tree, path := tmp_path / "tree.rds")
    (tmp_path / "empty").mkdir()
    code = "import sys, kappavelo as kv; kv.write(kv.read(sys.argv[1]), sys.argv[1], overwrite=True)"
    environment = os.environ | {"R_LIBS_USER": str(tmp_path / "empty")}
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, env=environment, check=True)
    assert done.stderr == b""


def test_a_full_disk_leaves_the_earlier_rds_file(result, tmp_path):
    (path := tmp_path / "result.rds").write_text("earlier")
    kv.to_sce(result)  # R loads its packages before files are limited
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(kv.InputError, match=r"result\.rds cannot be written"):
            kv.write(result, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
