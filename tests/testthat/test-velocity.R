test_that("the result has the documented slots and follows the truth", {
    genes <- altExp(result, "velocity")
    expect_setequal(assayNames(genes), c(
        "spliced", "unspliced", "Ms", "Mu", "velocity", "counts", "logcounts"
    ))
    expect_true(all(c("beta", "kappa", "true_beta") %in% names(rowData(genes))))
    expect_identical(assay(genes, "spliced"), assay(counts)[rownames(genes), ])
    expect_identical(dim(reducedDim(result, "velocity_UMAP")), c(500L, 2L))
    expect_true(velocityDirection(result)$supported)
    expect_gt(mean(velocityCosine(result, counts)), 0.75)
    expect_gt(cor(result$velocity_pseudotime, result$true_time), 0.9)
    steps <- colPair(result, "velocity_transitions", asSparse = TRUE)
    expect_equal(Matrix::rowSums(steps), rep(1, 500), tolerance = 1e-5)
    time <- result$velocity_pseudotime
    expect_gt(mean(as.vector(steps %*% time) > time), 0.9)
})

test_that("a fit says nothing if there is nothing to say", {
    expect_silent(kappaVelo(counts))
})

test_that("any number of threads gives the same result", {
    expect_identical(
        kappaVelo(counts, clusters = "clusters", num.threads = 1), result
    )
})

test_that("any container and any matrix class give the same velocities", {
    skip_if_not_installed("HDF5Array")
    both <- as.list(assays(counts))[c("spliced", "unspliced")]
    forms <- list(
        as.matrix,
        function(x) `storage.mode<-`(as.matrix(x), "integer"),
        function(x) as(x, "TsparseMatrix"),
        function(x) as(x, "RsparseMatrix"),
        function(x) as(x, "denseMatrix"),
        DelayedArray::DelayedArray,
        function(x) HDF5Array::writeHDF5Array(x, with.dimnames = TRUE)
    )
    for (form in forms) {
        found <- kappaVelo(lapply(both, form))
        expect_identical(velocityOf(found), velocityOf(result))
    }
    found <- kappaVelo(SummarizedExperiment(both))
    expect_identical(velocityOf(found), velocityOf(result))
    names(both) <- c("counts", "unspliced")
    expect_identical(velocityOf(kappaVelo(both)), velocityOf(result))
    names(both) <- c("exon", "intron")
    found <- kappaVelo(both, assay.spliced = "exon", assay.unspliced = "intron")
    expect_identical(velocityOf(found), velocityOf(result))
})

test_that("everything in the user's object survives", {
    x <- counts
    rownames(x)[1:2] <- "twin"
    x$`cell type` <- factor(x$clusters, rev(levels(x$clusters)), ordered = TRUE)
    x$nested <- DataFrame(n = c(NA, seq_len(499)))
    rowData(x)$`odd name` <- seq_len(nrow(x))
    altExp(x, "protein") <- counts[1:3, ]
    metadata(x)$model <- identity
    before <- unserialize(serialize(x, NULL))
    found <- kappaVelo(x, clusters = "cell type")
    expect_identical(x, before)
    expect_identical(colData(found)[names(colData(x))], colData(x))
    for (part in c(assays, rowData, metadata, reducedDim, altExp)) {
        expect_identical(part(found), part(x))
    }
    kept <- rowData(altExp(found, "velocity"))
    expect_identical(kept$true_beta, rowData(x)$true_beta[kept$`odd name`])
    expect_identical(unname(velocityOf(found)), unname(velocityOf(result)))
})

test_that("objects without names, or with repeated cell names, work", {
    for (labels in list(NULL, rep("same", 500))) {
        x <- counts
        dimnames(x) <- list(NULL, labels)
        found <- runVeloViz(kappaVelo(x))
        expect_identical(dimnames(found), dimnames(x))
        expect_identical(unname(velocityOf(found)), unname(velocityOf(result)))
    }
})

test_that("results follow when cells are subset", {
    some <- result[, 400:101]
    expect_identical(velocityOf(some), velocityOf(result)[, 400:101])
    expect_silent(streams <- plotVelocityStream(some))
    expect_gt(length(unique(ggplot2::layer_data(streams, 2)$group)), 10)
    expect_true(all(is.finite(reducedDim(runVeloViz(some), "VeloViz"))))
    expect_true(all(velocityCoherence(some, "clusters") > 0.5))
})

test_that("a second run replaces the first one's arrows", {
    again <- ecoVelo(runVeloViz(result, ncomponents = 3))
    expect_null(again$velocity_pace)
    expect_false("veloviz_graph" %in% colPairNames(again))
    expect_false(isTRUE(all.equal(
        reducedDim(again, "velocity_UMAP"), reducedDim(result, "velocity_UMAP")
    )))
    expect_gt(mean(velocityCosine(again, counts)), 0.6)
})

test_that("options reach the core", {
    found <- kappaVelo(counts,
        preset = "paper", subset.row = 1:150, k = 12, use.dimred = "UMAP"
    )
    expect_true(all(rownames(altExp(found)) %in% rownames(counts)[1:150]))
    used <- metadata(altExp(found))$kappavelo$parameters
    expect_equal(used[c("preset", "n_neighbors")], list("paper", 12),
        ignore_attr = TRUE
    )
    expect_message(
        guided <- kappaVelo(counts,
            clusters = "clusters", lineage = list(c("stage 2", "stage 1"))
        ),
        "contradict"
    )
    expect_true(velocityDirection(guided)$guides$contradicted)
    rooted <- kappaVelo(counts, root = which.min(counts$true_time))
    expect_false(velocityDirection(rooted)$guides$contradicted)
})

test_that("values serve for a column, and symbols for row names", {
    x <- counts
    rowData(x)$Symbol <- rownames(x)
    rownames(x) <- paste0("ENSG", seq_len(nrow(x)))
    byCell <- rev(structure(x$clusters, names = colnames(x)))
    found <- suppressMessages(kappaVelo(x,
        clusters = byCell, subset.row = c("gene0", rownames(x)[2:150]),
        include.row = "gene199"
    ))
    expect_identical(found$velocity_given_clusters, x$clusters)
    expect_setequal(rownames(altExp(found)), rownames(x)[c(1:150, 200)])
    expect_identical(clusterFlow(found, x$clusters), clusterFlow(found))
    expect_identical(
        geneVelocity(found, "gene199")$velocity_gene199,
        unname(velocityOf(found)["ENSG200", ])
    )
    ranked <- rankVelocityGenes(found, x$branch, swap_rownames = "Symbol")
    expect_match(as.character(ranked$gene), "^gene")
    plot <- plotPhasePortrait(found, "gene3", colour_by = "gene170")
    expect_identical(plot$labels$title, "gene3")
    expect_equal(plot$data$colour, unname(assay(x)[171, ]))
})

test_that("weak evidence is said so, and its arrows are drawn on request", {
    resting <- simulateVelocity("resting", n.cells = 400, n.genes = 150)
    expect_message(resting <- kappaVelo(resting), "too weak")
    expect_false(velocityDirection(resting)$supported)
    for (draw in list(plotVelocityStream, plotVelocityGrid, plotVelocity)) {
        layers <- ggplot2::ggplot_build(draw(resting))$data
        expect_length(layers, 2)
        expect_match(layers[[2]]$label, "too weak")
        faint <- ggplot2::layer_data(draw(resting, show_all = TRUE), 2)
        expect_gt(nrow(faint), 10)
        expect_lt(max(faint$alpha), 0.3)
    }
})

test_that("each cluster and batch has a verdict", {
    two <- counts
    two$half <- rep_len(c("a", "b"), ncol(two))
    found <- velocityDirection(
        kappaVelo(two, clusters = "clusters", batch = "half")
    )
    expect_lt(found$p_value, 0.001)
    expect_identical(rownames(found$by_cluster), levels(two$clusters))
    expect_named(found$by_batch, c("supported", "statistic", "p_value"))
    expect_identical(found$by_batch[c("a", "b"), "supported"], c(TRUE, TRUE))
})

test_that("bad input is a plain error that names the cause", {
    refused <- function(call, cause) {
        error <- expect_error(call, cause, class = "kappaVeloInputError")
        expect_false(grepl("Traceback", conditionMessage(error)))
    }
    changed <- function(values) {
        assay(counts, "unspliced") <- values
        kappaVelo(counts)
    }
    unspliced <- assay(counts, "unspliced")
    refused(changed(NULL), "no assays 'spliced' and 'unspliced'")
    refused(changed(-unspliced), "negative")
    refused(changed(unspliced * NA), "NaN")
    refused(changed(unspliced * 0), "all zero")
    refused(changed(log1p(unspliced)), "log-transformed")
    refused(kappaVelo(counts[, 1:10]), "only 10 cells")
    refused(kappaVelo(counts, clusters = "leiden"), "no colData column")
    refused(kappaVelo(counts, clusters = "clusters", root = "X"), "cluster 'X'")
    refused(kappaVelo(counts, subset.row = "Actb"), "Actb")
    refused(kappaVelo(counts, batch = 1:3), "each of the 500 cells")
    refused(kappaVelo(counts, min.likelihood = 1), "lineage, root, time[.]")
    refused(kappaVelo(counts, k = 1), "^k must be")
    refused(kappaVelo(counts, lineage = list(1:2)), "needs clusters,")
    refused(plotVelocityRates(ecoVelo(counts)), "Run kappaVelo\\(\\)")
    refused(kappaVelo(1:3), "not this integer")
    refused(plotVelocityStream(counts), "Run kappaVelo")
})

test_that("a Seurat object comes back as one", {
    skip_if_not_installed("SeuratObject")
    x <- SeuratObject::CreateSeuratObject(assay(counts, "spliced"))
    x <- suppressMessages(attachVelocityCounts(x, counts))
    x <- runVeloViz(kappaVelo(x))
    expect_s4_class(x, "Seurat")
    expect_equal(unname(x$velocity_length), result$velocity_length)
    expect_true(all(c("VeloViz", "velocity_VeloViz") %in% names(x@reductions)))
    expect_true(velocityDirection(x)$supported)
    expect_identical(nrow(plotVeloViz(x[, 1:300])$data), 300L)
})

test_that("Seurat 5 layers serve, also when split by sample", {
    skip_if_not_installed("SeuratObject", "5.0.0")
    x <- SeuratObject::CreateSeuratObject(assay(counts, "spliced"))
    for (name in c("spliced", "unspliced")) {
        SeuratObject::LayerData(x, name) <- assay(counts, name)
    }
    x[["RNA"]] <- split(x[["RNA"]], rep(c("a", "b"), length.out = ncol(x)),
        layers = c("counts", "spliced", "unspliced")
    )
    found <- unname(kappaVelo(x)$velocity_length)
    expect_equal(found, result$velocity_length)
})

test_that("slots hold what SingleCellExperiment's accessors would put there", {
    expect_true(validObject(result, complete = TRUE))
    expect_identical(.graphs(result), as.list(colPairs(result)))
    expect_identical(
        .dimreds(result), as.list(reducedDims(result, withDimnames = FALSE))
    )
    again <- result
    colPair(again, "velocity_transitions") <- colPair(result)
    expect_identical(colPair(again), colPair(result))

    noted <- counts
    S4Vectors::mcols(int_colData(noted)$reducedDims)$made_by <- "uwot"
    kept <- S4Vectors::mcols(reducedDims(kappaVelo(noted)))$made_by
    expect_identical(kept, c("uwot", NA))
})

test_that("an object with the slots of an old SingleCellExperiment is fitted", {
    old <- counts
    old@int_colData$colPairs <- NULL
    old@int_metadata$version <- package_version("1.10.0")
    expect_identical(colPairs(kappaVelo(old)), colPairs(result))
})
