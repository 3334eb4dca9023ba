test_that("each tool's files are read, and stay sparse", {
    for (name in c("velocyto.loom", "kb_nac", "alevin_fry", "seurat_v4.rds")) {
        x <- readVelocity(realData("formats", name))
        expect_s4_class(assay(x, "unspliced"), "dgCMatrix")
        expect_gt(sum(assay(x, "spliced")), 0)
    }
    loom <- realData("formats", "velocyto.loom")
    joined <- readVelocity(c(a = loom, b = loom))
    expect_identical(levels(joined$sample), c("a", "b"))
})

test_that("the pancreas runs from its file", {
    x <- kappaVelo(readVelocity(realData("pancreas.h5ad")))
    lineage <- cbind("Pre-endocrine", c("Alpha", "Beta"))
    expect_true(all(velocityCBDir(x, lineage, "clusters") > 0.3))
})

test_that("counts are attached across spellings and orders", {
    loom <- realData("formats", "velocyto.loom")
    whole <- readVelocity(loom)
    cells <- rev(seq_len(ncol(whole)))[-1]
    x <- SingleCellExperiment(list(counts = assay(whole)[, cells]))
    colnames(x) <- sub(".*:([ACGT]+)x?$", "\\1-1", colnames(x))
    expect_message(found <- attachVelocityCounts(x, loom), "Matched")
    expect_identical(dimnames(found), dimnames(x))
    expect_identical(
        assay(found, "unspliced")@x, assay(whole, "unspliced")[, cells]@x
    )
})

test_that("a damaged file is named", {
    for (suffix in c(".rds", ".h5ad", ".loom")) {
        writeLines("no counts", path <- tempfile(fileext = suffix))
        expect_error(
            readVelocity(path), basename(path), class = "kappaVeloInputError"
        )
    }
})

test_that("a velocity of one's own is written with all its digits", {
    thirds <- velocityOf(result) / 3
    assay(altExp(result), "velocity") <- thirds
    writeVelocity(result, path <- tempfile(fileext = ".h5ad"))
    expect_identical(velocityOf(readVelocity(path)), thirds)
})

test_that("a written result comes back, and replaces only its like", {
    fated <- runFates(result)
    path <- tempfile(fileext = ".h5ad")
    for (again in 1:2) writeVelocity(fated, path)
    back <- readVelocity(path)
    expect_identical(velocityOf(back), velocityOf(fated))
    expect_equal(colData(back), colData(fated))
    expect_equal(
        reducedDims(back)[reducedDimNames(fated)], reducedDims(fated)
    )
    expect_silent(fateDrivers(back, "stage 5A"))
    writeVelocity(counts, path)
    expect_identical(assay(readVelocity(path), "spliced"), assay(counts))
    expect_error(writeVelocity(fated, path), "overwrite = TRUE")
    expect_error(writeVelocity(fated, "result.csv"), ".h5ad or .zarr")
})
