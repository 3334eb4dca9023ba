drawnArrows <- function(x, ...) {
    drawn <- ggplot2::layer_data(plotVelocity(x, ..., show_all = TRUE), 2)
    drawn$xend - drawn$x
}

test_that("an embedding that was made again gets new arrows", {
    before <- drawnArrows(result)
    reducedDims(result)$UMAP <- -reducedDim(result, "UMAP")
    expect_message(after <- drawnArrows(result), "have changed")
    expect_equal(after, -before, tolerance = 1e-3)
    expect_silent(stored <- drawnArrows(embedVelocity(result)))
    expect_equal(stored, after)
})

test_that("arrows that were added later are guarded too", {
    theirs <- SingleCellExperiment(assays(altExp(result))[c("Ms", "velocity")])
    for (x in list(result, theirs)) {
        x <- runVelocityEmbedding(x, "pca", name = "mine")
        expect_silent(before <- drawnArrows(x, "mine"))
        reducedDim(x, "mine") <- -reducedDim(x, "mine")
        expect_message(after <- drawnArrows(x, "mine"), "have changed")
        expect_equal(after, -before, tolerance = 1e-3)
    }
})

test_that("a Seurat reduction that was made again gets new arrows", {
    skip_if_not_installed("SeuratObject")
    x <- SeuratObject::CreateSeuratObject(assay(counts, "spliced"))
    x <- kappaVelo(suppressMessages(attachVelocityCounts(x, counts)))
    expect_silent(before <- drawnArrows(x))
    x@reductions$force@cell.embeddings <- -x@reductions$force@cell.embeddings
    expect_message(after <- drawnArrows(x), "have changed")
    expect_equal(after, -before, tolerance = 1e-3)
})

test_that("a subset has its own verdict", {
    resting <- simulateVelocity("resting", n.cells = 500, n.genes = 200)
    both <- lapply(c(spliced = 1, unspliced = 2), function(layer) {
        unname(cbind(assay(counts, layer), assay(resting, layer)))
    })
    both <- kappaVelo(both)
    expect_silent(expect_true(velocityDirection(both[, 1000:1])$supported))
    expect_message(own <- velocityDirection(both[, 501:1000]), "judged again")
    expect_false(own$supported)
    expect_true(suppressMessages(velocityDirection(both[, 1:500]))$supported)
    expect_message(few <- velocityDirection(both[, 1:10]), "only 10 cells")
    expect_identical(few$supported, NA)
})

test_that("an overwritten confidence is not drawn as ours", {
    result$velocity_confidence <- 0
    expect_message(plot <- plotVelocity(result), "overwritten")
    expect_gt(nrow(ggplot2::layer_data(plot, 2)), 400)
})

test_that("a result of format 1 opens unchanged and is drawn", {
    x <- readVelocity(path <- test_path("saved", "format_1.rds"))
    expect_identical(x, readRDS(path))
    expect_true(velocityDirection(x)$supported)
    expect_gt(nrow(ggplot2::layer_data(plotVelocity(x), 2)), 10)
})
