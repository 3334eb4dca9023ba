# The R side of functions.py. Arguments: "all", a file to warm up on and one to
# time; or a number of repeats of kappaVelo(), and a file; or "once", a file
# and perhaps its column of batches.

suppressMessages(library(kappaVelo))
arguments <- commandArgs(trailingOnly = TRUE)

seconds <- function(call) {
    system.time(suppressMessages(call))[["elapsed"]]
}

saved <- function(plot) {
    ggplot2::ggsave(tempfile(fileext = ".png"), plot,
        width = 6.4, height = 4.8, dpi = 150
    )
}

timeAll <- function(path) {
    c(
        readVelocity = seconds(counts <- readVelocity(path)),
        simulateVelocity = seconds(
            simulateVelocity(n.cells = ncol(counts), truth = FALSE)
        ),
        attachVelocityCounts = seconds(attachVelocityCounts(counts, path)),
        ecoVelo = seconds(ecoVelo(counts)),
        kappaVelo = seconds(x <- kappaVelo(counts)),
        embedVelocity = seconds(embedVelocity(x)),
        `runVelocityEmbedding, pca` = seconds(runVelocityEmbedding(x, "pca")),
        runVeloViz = seconds(x <- runVeloViz(x)),
        velovizGraph = seconds(velovizGraph(x)),
        `velovizGraph, nn` = seconds(velovizGraph(x, "nn")),
        velovizInput = seconds(velovizInput(x)),
        rankVelocityGenes = seconds(rankVelocityGenes(x, "clusters")),
        clusterFlow = seconds(clusterFlow(x, "clusters")),
        runFates = seconds(x <- runFates(x)),
        fateDrivers = seconds(fateDrivers(x, levels(x$terminal_state)[1])),
        compareVelocity = seconds({
            x$sample <- seq_len(ncol(x)) %% 6
            x$condition <- x$sample %% 2
            found <- compareVelocity(x, "condition", "sample", "clusters")
        }),
        plotComparison = seconds(saved(plotComparison(found))),
        velocityCBDir = seconds(
            velocityCBDir(x, cbind("stage 1", "stage 2"), "clusters")
        ),
        velocityCoherence = seconds(velocityCoherence(x, "clusters")),
        velocityCosine = seconds(velocityCosine(x, x)),
        vapply(
            mget(c(
                "plotVelocityStream", "plotVelocityGrid", "plotVelocity",
                "plotVeloViz", "plotVelocityHeatmap"
            ), inherits = TRUE),
            function(plot) seconds(saved(plot(x, colour_by = "clusters"))), 0
        ),
        plotFates = seconds(saved(plotFates(x))),
        plotClusterFlow = seconds(saved(plotClusterFlow(x, "clusters"))),
        plotPhasePortrait = seconds(
            saved(plotPhasePortrait(x, rownames(altExp(x))[1], "clusters"))
        ),
        plotVelocityGene = seconds(
            saved(plotVelocityGene(x, rownames(altExp(x))[1]))
        ),
        vapply(
            mget(c(
                "plotVelocityConfidence", "plotConfidenceByCluster",
                "plotUnsplicedShare", "plotVelocityRates"
            ), inherits = TRUE),
            function(plot) seconds(saved(plot(x))), 0
        ),
        geom_velocity = seconds(
            saved(plotVelocityConfidence(x) + geom_velocity(x))
        ),
        writeVelocity = seconds(writeVelocity(x, tempfile(fileext = ".h5ad"))),
        velocityReport = seconds(velocityReport(x, tempfile(fileext = ".html")))
    )
}

if (arguments[1] == "all") {
    times <- lapply(arguments[2:3], timeAll)[[2]]
} else if (arguments[1] == "once") {
    counts <- readVelocity(arguments[2])
    batch <- if (length(arguments) > 2) arguments[3]
    warmUp <- simulateVelocity(n.cells = 300)
    seconds(kappaVelo(warmUp, batch = if (length(batch)) rep(1:2, 150)))
    times <- c(seconds = seconds(
        kappaVelo(counts, clusters = "clusters", batch = batch)
    ))
} else {
    counts <- readVelocity(arguments[2])
    seconds(kappaVelo(counts))
    peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
    runs <- replicate(as.integer(arguments[1]), seconds(kappaVelo(counts)))
    times <- c(
        seconds = median(runs),
        peak = as.numeric(gsub("[^0-9]", "", peak)) * 1024 / 1e9
    )
}
cat("{", toString(sprintf('"%s": %f', names(times), times)), "}\n")
