.countAssays <- function(x, assay.spliced, assay.unspliced) {
    assays <- .assayMap(x)
    .checkName(assay.spliced, assays, "assay")
    .checkName(assay.unspliced, assays, "assay")
    chosen <- c(spliced = assay.spliced, unspliced = assay.unspliced)
    usual <- if (length(chosen)) c("spliced", "unspliced") else .countNames
    assays <- assays[intersect(usual, names(assays))]
    assays[names(chosen)] <- chosen
    if (length(assays) < 2) {
        .refuse(
            "There are no assays 'spliced' and 'unspliced' (found: ",
            .quoted(assayNames(x)), "). Name them with assay.spliced and ",
            "assay.unspliced, or add them with attachVelocityCounts()."
        )
    }
    assays
}

.mask <- function(chosen, names, size, what) {
    if (is.factor(chosen)) chosen <- as.character(chosen)
    known <- if (is.character(chosen)) names else c(-seq_len(size), 0:size)
    wrongMask <- is.logical(chosen) && length(chosen) != size
    if (wrongMask || !all(chosen %in% known)) {
        .refuse(
            "`", what, "` must hold names, positions or a logical vector of ",
            "length ", size, ", and these are none: ",
            .quoted(utils::head(setdiff(chosen, known))), "."
        )
    }
    if (is.character(chosen)) return(names %in% chosen)
    seq_len(size) %in% seq_len(size)[chosen]
}

# As a mask, since Python sees no names of cells.
.root <- function(root, sce, clusters) {
    labels <- if (!is.null(clusters)) sce[[clusters]]
    couldBeCells <- if (is.numeric(root)) all(root %in% seq_len(ncol(sce))) else
        all(root %in% colnames(sce))
    if (is.logical(root) || !all(root %in% labels)) {
        isName <- is.character(root) && length(root) == 1
        if (!is.null(labels) && isName && !couldBeCells) {
            .refuse(
                "Unknown cluster '", root, "'. The clusters are ",
                .quoted(sort(unique(labels))), "."
            )
        }
        return(.mask(root, colnames(sce), ncol(sce), "root"))
    }
    isNumbered <- is.numeric(root) && is.numeric(labels) && length(root) == 1
    if (couldBeCells && !isNumbered) {
        .refuse(
            "The root ", .quoted(root), " could mean clusters or cells. Give ",
            "a logical vector, such as x$", clusters, " == \"", root[1], "\"."
        )
    }
    labels %in% root
}

# Arrows and graphs of an earlier run would be taken for this one's.
.withoutResult <- function(x) {
    force(x) # S4 dispatch would reword an error in the argument.
    if (!.resultName %in% altExpNames(x)) return(x)
    if (!.hasResult(x)) {
        .refuse("The altExp 'velocity' is not kappaVelo's. Rename it.")
    }
    known <- reducedDimNames(x)
    derived <- c(paste0("velocity_", known), if (.hasFates(x)) .fates)
    reducedDims(x) <- reducedDims(x)[!known %in% derived]
    for (name in c(.occasionalColumns, if (.hasFates(x)) .states)) {
        x[[name]] <- NULL
    }
    colPairs(x) <- colPairs(x)[!colPairNames(x) %in% .sharedGraphs]
    x
}

.estimate <- function(x, method, assay.spliced, assay.unspliced, subset.row,
                      use.dimred, clusters, batch, include.row, root = NULL,
                      time = NULL, ...) {
    sce <- .withoutResult(.asExperiment(x))
    for (column in list(clusters, batch, time)) {
        .checkName(column, names(colData(sce)), "colData column")
    }
    use.dimred <- .dimredName(sce, use.dimred)
    dimreds <- as.list(reducedDims(sce, withDimnames = FALSE))
    drawable <- vapply(dimreds, ncol, 0L) %in% 2:3
    excluded <- if (!is.null(subset.row)) {
        !.mask(subset.row, rownames(sce), nrow(sce), "subset.row")
    }
    included <- if (!is.null(include.row)) {
        .mask(include.row, rownames(sce), nrow(sce), "include.row")
    }
    if (!is.null(root)) root <- .root(root, sce, clusters)
    genes <- rownames(.geneTable(sce))
    if (!length(genes)) genes <- seq_len(nrow(sce))
    input <- .packParts(sce, .countAssays(sce, assay.spliced, assay.unspliced),
        obs = list2DF(as.list(colData(sce))[unique(c(clusters, batch, time))]),
        var = S4Vectors::DataFrame(.row = seq_along(genes), row.names = genes),
        dimreds = dimreds[drawable | names(dimreds) %in% use.dimred],
        graphs = list(),
        uns = metadata(sce)[names(metadata(sce)) == .ambiguousRule]
    )
    parts <- .python("estimate", list(x = input),
        method = method, use_rep = use.dimred, cluster_key = clusters,
        batch_key = batch, exclude_genes = excluded, include_genes = included,
        root = root, time_key = time, columns = names(colData(sce)), ...
    )
    own <- .geneTable(sce)[parts$var$items$.row$values, , drop = FALSE]
    parts$var$items$.row <- NULL
    own <- own[setdiff(names(own), names(parts$var$items))]
    .handBack(x, .storeResult(sce, parts, own))
}

#' Estimate RNA velocity
#'
#' `kappaVelo()` fits one flow that all genes share, and gives each gene its
#' rates. `ecoVelo()` points each cell at the cells whose spliced counts look
#' like its unspliced ones. Both judge whether the counts show a direction, and
#' where; a message says if the evidence is too weak.
#'
#' An argument left at `NULL` takes a default that suits the size of the data.
#'
#' @param x Raw counts: a SingleCellExperiment, a SummarizedExperiment, a Seurat
#'   object, or a named list of genes x cells matrices. Matrices may be dense,
#'   sparse or delayed. Those of a list are matched by their names.
#' @param ... Passed to the method.
#' @param assay.spliced,assay.unspliced The assays with the counts. By default
#'   `spliced` (or `mature`, `exon` or `counts`) plus any `ambiguous`, and
#'   `unspliced` (or `nascent` or `intron`) plus any `spanning`.
#' @param preset `"default"`, or `"paper"` for the method as published.
#' @param clusters The `colData` column that holds the clusters. Each gets a
#'   verdict of its own.
#' @param lineage Known pairs of parent and child clusters: a list of pairs, or
#'   a table of two columns. They guide the fit, and a message says where the
#'   counts contradict them.
#' @param root The clusters or the cells that the process starts from. What
#'   could mean either is refused.
#' @param batch The `colData` column with the samples or batches. They get one
#'   fit, which allows for each one's depth and capture. Each has a verdict, and
#'   one that clearly moves otherwise keeps its own arrows.
#' @param time The `colData` column with the sampling times: numbers, or an
#'   ordered factor. They guide the fit. Where numbers constrain it, velocities
#'   and rates are per unit of those times, and there is a `velocity_time`.
#' @param use.dimred The `reducedDim` to find neighbours in, such as an
#'   integrated embedding.
#' @param subset.row The genes that may be used.
#' @param include.row Genes to keep whatever the filters say.
#' @param n.top.genes How many variable genes to take.
#' @param min.counts What a gene needs in each assay: as its total or, with
#'   `preset = "paper"`, as its largest count.
#' @param n.pcs,k The number of principal components and of neighbours.
#' @param smooth Average over neighbours: counts in `kappaVelo()`, arrows in
#'   `ecoVelo()`.
#' @param min.likelihood With `preset = "paper"`, the fit that a gene needs.
#' @param n.candidates,n.partners Among how many nearest cells mutual neighbours
#'   are sought, and how many of them an arrow averages.
#' @param num.threads By default, all cores. The result does not depend on it.
#'
#' @return `x` with all that it had; a SummarizedExperiment or a list becomes a
#'   SingleCellExperiment. It gains:
#'
#'   * `altExp(x, "velocity")`: the velocity genes, with assays `spliced`,
#'     `unspliced`, `Ms`, `Mu` and `velocity`, and in `rowData` their rates,
#'     the standard errors of the rates' logs (`gamma_se` and the like) and
#'     `lag_q_value`. A rate that the counts cannot determine is missing.
#'   * `colData`: `velocity_length`, `velocity_confidence`,
#'     `velocity_pseudotime` and a few more.
#'   * `reducedDim(x, "velocity_<name>")`: arrows on each 2-D or 3-D embedding.
#'     Without one, `x` also gains a layout named `force`.
#'   * `colPair(x, "velocity_transitions")`: transition probabilities.
#'
#'   A Seurat object gains the columns and reductions, and keeps the rest in
#'   `Misc(x, "velocity")`.
#' @examples
#' sce <- simulateVelocity("tree", n.cells = 400, n.genes = 150)
#' sce <- kappaVelo(sce, clusters = "clusters")
#' velocityDirection(sce)$supported
#' altExp(sce, "velocity")
#'
#' summary(ecoVelo(sce)$velocity_confidence)
#' @aliases kappaVelo,ANY-method kappaVelo,list-method
#'   kappaVelo,SummarizedExperiment-method
#' @exportMethod kappaVelo
#' @export
setGeneric("kappaVelo", function(x, ...) standardGeneric("kappaVelo"))

.kappaVelo <- function(x, assay.spliced = NULL, assay.unspliced = NULL,
                       preset = NULL, clusters = NULL, lineage = NULL,
                       root = NULL, batch = NULL, use.dimred = NULL,
                       subset.row = NULL, n.top.genes = NULL, min.counts = NULL,
                       n.pcs = NULL, k = NULL, smooth = NULL,
                       min.likelihood = NULL, num.threads = NULL,
                       include.row = NULL, time = NULL) {
    .estimate(x, "kappa-velo",
        assay.spliced, assay.unspliced, subset.row, use.dimred, clusters, batch,
        include.row, root, time,
        lineage = .lineagePairs(lineage), preset = preset,
        n_top_genes = n.top.genes, min_counts = min.counts, n_pcs = n.pcs,
        n_neighbors = k, smooth = smooth, min_likelihood = min.likelihood,
        n_threads = num.threads
    )
}

#' @rdname kappaVelo
setMethod("kappaVelo", "SingleCellExperiment", .kappaVelo)
.setMethods("kappaVelo", .kappaVelo)

#' @rdname kappaVelo
#' @aliases ecoVelo,ANY-method ecoVelo,list-method
#'   ecoVelo,SummarizedExperiment-method
#' @exportMethod ecoVelo
#' @export
setGeneric("ecoVelo", function(x, ...) standardGeneric("ecoVelo"))

.ecoVelo <- function(x, assay.spliced = NULL, assay.unspliced = NULL,
                     preset = NULL, clusters = NULL, batch = NULL,
                     use.dimred = NULL, subset.row = NULL, n.top.genes = NULL,
                     min.counts = NULL, n.pcs = NULL, k = NULL,
                     n.candidates = NULL, n.partners = NULL, smooth = NULL,
                     num.threads = NULL, include.row = NULL) {
    .estimate(x, "eco-velo",
        assay.spliced, assay.unspliced, subset.row, use.dimred, clusters, batch,
        include.row,
        n_candidates = n.candidates, n_partners = n.partners, preset = preset,
        n_top_genes = n.top.genes, min_counts = min.counts, n_pcs = n.pcs,
        n_neighbors = k, smooth_arrows = smooth, n_threads = num.threads
    )
}

#' @rdname kappaVelo
setMethod("ecoVelo", "SingleCellExperiment", .ecoVelo)
.setMethods("ecoVelo", .ecoVelo)
