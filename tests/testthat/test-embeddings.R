laidOut <- runVeloViz(result)

test_that("arrows turn with their embedding", {
    reducedDim(result, "mirror") <- 5 - reducedDim(result, "UMAP")
    expect_equal(
        reducedDim(embedVelocity(result, "mirror"), "velocity_mirror"),
        -reducedDim(result, "velocity_UMAP"),
        tolerance = 1e-4
    )
    added <- reducedDimNames(runVelocityEmbedding(result, "diffmap"))
    expect_true("velocity_DiffusionMap" %in% added)
})

test_that("the VeloViz graph goes to igraph and to uwot", {
    skip_if_not_installed("igraph")
    skip_if_not_installed("uwot")
    pairs <- colPair(laidOut, "veloviz_graph")
    expect_gt(mean(diff(rbind(
        result$true_time[from(pairs)], result$true_time[to(pairs)]
    )) > 0), 0.8)
    edges <- igraph::as_edgelist(velovizGraph(laidOut), names = FALSE)
    expect_setequal(
        paste(edges[, 1], edges[, 2]), paste(from(pairs), to(pairs))
    )
    nearest <- velovizGraph(laidOut, "nn")
    expect_identical(nearest$idx[, 1], seq_len(500))
    expect_true(all(rowSums(nearest$idx[from(pairs), ] == to(pairs)) == 1))
    expect_identical(dim(uwot::umap(NULL, nn_method = nearest)), c(500L, 2L))
})

test_that("the states for veloviz are non-negative, named and taken back", {
    states <- velovizInput(result)
    expect_named(states, c("curr", "proj"))
    expect_identical(dimnames(states$proj), dimnames(velocityOf(result)))
    expect_gte(min(states$curr, states$proj), 0)
    places <- reducedDim(runVeloViz(states), "VeloViz")
    truth <- reducedDim(result, "UMAP")
    expect_gt(trajectoryConsistency(places, truth), 0.3)
})

test_that("velocities in velociraptor's form are taken", {
    theirs <- SingleCellExperiment(assays(altExp(result))[c("Ms", "velocity")])
    assay(theirs, "velocity")[1:5, ] <- NaN
    arrows <- reducedDim(runVeloViz(theirs), "velocity_VeloViz")
    expect_true(all(is.finite(arrows)))
})

test_that("plots are ggplots that can be added to and drawn", {
    gene <- rownames(altExp(result))[1]
    plots <- list(
        plotVelocityStream(laidOut, "VeloViz", colour_by = "clusters"),
        plotVelocityGrid(laidOut, colour_by = gene),
        plotVelocity(laidOut, "UMAP", colour_by = "velocity_confidence"),
        plotVeloViz(laidOut),
        plotPhasePortrait(laidOut, gene, colour_by = "clusters")
    )
    for (plot in plots) {
        built <- ggplot2::ggplot_build(plot + ggplot2::ggtitle("Mine"))
        expect_true(all(vapply(built$data[1:2], nrow, 0L) > 10))
    }
})

test_that("arrows are drawn at their relative lengths, in the user's colours", {
    metadata(result)$batch_colors <- "#123456"
    plot <- plotVelocity(result, colour_by = "batch", show_all = TRUE)
    expect_identical(unique(ggplot2::layer_data(plot, 1)$colour), "#123456")
    drawn <- ggplot2::layer_data(plot, 2)
    stored <- reducedDim(result, "velocity_UMAP")
    expect_equal(cor(drawn$xend - drawn$x, stored[, 1]), 1)
})

test_that("ink follows confidence", {
    x <- reducedDim(result, "UMAP")[, 1]
    result$velocity_confidence <- (x - min(x)) / diff(range(x))
    # Or the column would count as another tool's.
    metadata(altExp(result))$kappavelo_checksums <- NULL
    for (draw in list(plotVelocityStream, plotVelocityGrid, plotVelocity)) {
        drawn <- ggplot2::layer_data(draw(result), 2)
        expect_gt(min(drawn$x), min(x) + 0.45 * diff(range(x)))
        expect_gt(cor(drawn$x, drawn$alpha), 0.95)
    }
})

test_that("scores, ranked genes and the report come from the core", {
    expect_gt(velocityCBDir(result, cbind("stage 1", "stage 2"), "clusters"), 0)
    expect_equal(velocityCosine(diag(2), matrix(1, 2, 2)), rep(sqrt(0.5), 2),
        tolerance = 1e-6
    )
    expect_equal(velocityLengthError(diag(1:2), diag(c(2, 4))), c(0, 0))
    line <- cbind(0:10, 0)
    expect_equal(gapDistance(line, 0:10 == 2, 0:10 == 7), 0.5)
    ranked <- rankVelocityGenes(result, "clusters", n.genes = 1)
    expect_identical(ranked$cluster, levels(result$clusters))
    page <- velocityReport(result, tempfile(fileext = ".html"))
    expect_match(readLines(page), "show a direction", all = FALSE)
})
