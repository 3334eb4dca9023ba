#' Lay out cells by where their velocities point
#'
#' `runVeloViz()` links each cell to the cells that its velocity points at and
#' lays out that graph, which keeps a trajectory together where intermediate
#' states are missing. `velovizGraph()` hands the graph to igraph or uwot, and
#' `velovizInput()` hands the states to the veloviz package.
#'
#' The default graph is our own: it has short edges, and bridges a gap where the
#' flow ends on one side and starts again on the other. For the paper's, give
#' `distance.quantile = 0.5, similarity.threshold = 0.25, weighted = TRUE`.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()]; an experiment with
#'   assays `Ms` and `velocity`, as velociraptor returns; or, for
#'   `runVeloViz()`, `list(curr, proj)` with two genes x cells matrices.
#' @param layout `"force"` (the default) or `"umap"`.
#' @param k Edges from each cell before pruning; by default 5.
#' @param distance.weight How much nearness to a cell's future counts beside the
#'   angle to its velocity; by default 1.
#' @param similarity.threshold Drop edges whose cosine to the velocity is lower;
#'   by default 0.
#' @param distance.quantile If given, make the graph as published: edges can
#'   lead to any cell, and those longer than this quantile of all pairs go.
#' @param weighted Weigh edges by their composite distance; by default not.
#' @param n.pcs,select.genes The graph's space: this many principal components,
#'   by default 20, of overdispersed genes only (the default) or of all.
#' @param step How far ahead the future lies, in the velocities' unit of time.
#'   By default a typical cell moves a quarter of its distance from the centre.
#' @param as `"igraph"`, or `"nn"` for the `nn_method` of `uwot::umap()`.
#' @inheritParams embedVelocity
#'
#' @return `runVeloViz()`: `x` with the reducedDims `VeloViz` and
#'   `velocity_VeloViz`, and `colPair(x, "veloviz_graph")`. `velovizGraph()`: an
#'   igraph, or `list(idx, dist)`. `velovizInput()`: `list(curr, proj)`, for
#'   `veloviz::buildVeloviz()`.
#' @references Atta L, Sahoo A, Fan J (2022). VeloViz: RNA velocity-informed
#'   embeddings for visualizing cellular trajectories. *Bioinformatics* 38(2):
#'   391-396. \doi{10.1093/bioinformatics/btab653}
#' @examples
#' sce <- kappaVelo(simulateVelocity("cycle", n.cells = 400, n.genes = 150))
#' sce <- runVeloViz(sce)
#' plotVeloViz(sce, colour_by = "clusters")
#' str(velovizGraph(sce, "nn"))
#' str(velovizInput(sce))
#' @aliases runVeloViz,ANY-method runVeloViz,list-method
#'   runVeloViz,SummarizedExperiment-method
#' @exportMethod runVeloViz
#' @export
setGeneric("runVeloViz", function(x, ...) standardGeneric("runVeloViz"))

.runVeloViz <- function(x, ncomponents = NULL, layout = NULL, k = NULL,
                        distance.weight = NULL, similarity.threshold = NULL,
                        distance.quantile = NULL, weighted = NULL, n.pcs = NULL,
                        select.genes = NULL, step = NULL, seed = NULL,
                        num.threads = NULL) {
    if (is.list(x) && all(c("curr", "proj") %in% names(x))) {
        x <- .asExperiment(x[c("curr", "proj")])
        now <- assay(x, "curr")
        assays(x) <- list(Ms = now, velocity = assay(x, "proj") - now)
        step <- c(step, 1)[1]
    }
    .addEmbedding(x, "veloviz",
        n_components = ncomponents, layout = layout, k = k,
        distance_weight = distance.weight,
        similarity_threshold = similarity.threshold,
        distance_quantile = distance.quantile, weighted = weighted,
        n_pcs = n.pcs, select_genes = select.genes, step = step,
        random_state = seed, n_threads = num.threads
    )
}

#' @rdname runVeloViz
setMethod("runVeloViz", "SingleCellExperiment", .runVeloViz)
.setMethods("runVeloViz", .runVeloViz)

#' @rdname runVeloViz
#' @export
velovizGraph <- function(x, as = c("igraph", "nn")) {
    x <- .asExperiment(x)
    if (is.null(edges <- .graphs(x)[["veloviz_graph"]])) {
        .refuse("There is no VeloViz graph. Run runVeloViz() first.")
    }
    if (match.arg(as) == "nn") {
        input <- list(x = .velocityParts(x))
        return(.unpack(.python("veloviz_neighbors", input)))
    }
    weights <- Matrix::t(.packGraph(edges))
    dimnames(weights) <- list(colnames(x), colnames(x))
    igraph::graph_from_adjacency_matrix(weights, weighted = TRUE)
}

#' @rdname runVeloViz
#' @export
velovizInput <- function(x, step = NULL) {
    x <- .fitted(x)
    input <- .velocityParts(x, graphs = FALSE)
    labels <- Map(function(names, size) {
        if (is.null(names)) as.character(seq_len(size)) else names
    }, list(input$var$rows, input$obs$rows), rev(input$shape))
    states <- .python("veloviz_input", list(x = input), step = step)
    lapply(states[c("curr", "proj")], `dimnames<-`, labels)
}
