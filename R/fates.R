.ends <- function(x, terminal) {
    if (is.null(terminal)) return()
    if (!is.list(terminal)) return(as.character(terminal))
    if (is.null(names(terminal)) || !all(nzchar(names(terminal)))) {
        .refuse("Each end in a list of cells needs a name.")
    }
    lapply(terminal, .mask, colnames(x), ncol(x), "terminal")
}

#' Which cluster becomes which, where cells end up, and by which genes
#'
#' `clusterFlow()` finds which clusters touch, and whether the cells of one
#' become the other. `runFates()` finds where the flow starts and ends, and how
#' likely each cell is to reach each end. It needs neither labels nor a number
#' of states; a cycle has no end, and a tissue without a direction has no fates.
#' `fateDrivers()` ranks the genes by how closely they go with a fate, and says
#' which rise before the cells commit. These are candidates: going with a fate
#' does not show that a gene causes it. These methods are our own, and have not
#' been peer reviewed.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()].
#' @param clusters The `colData` column that holds the clusters, or a value for
#'   each cell; by default those that the fit was given. For `runFates()`, they
#'   only name the states.
#' @param terminal Your own ends, in place of those found: names of clusters,
#'   or a named list with the cells of each end.
#' @param fate The name of an end. The fates are those of `runFates()`, or else
#'   are found with the defaults.
#' @inheritParams kappaVelo
#' @inheritParams velocityDirection
#'
#' @return `runFates()`: `x`, with the factors `initial_state` and
#'   `terminal_state` in `colData` (`NA` in all other cells), and
#'   `reducedDim(x, "fate_probabilities")`, with a column for each end. A Seurat
#'   object gets those as the columns `velocity_fate_<end>`.
#'
#'   `clusterFlow()`: a data frame with a row for each pair that touches:
#'   `parent`, `child`, `flow` (from 0, along the border, to 1, straight across
#'   it), `p_value` and `supported`.
#'
#'   `fateDrivers()`: a data frame with a row for each gene, best first. `score`
#'   is its correlation with the cells' progress towards the fate. `lead` is how
#'   long before commitment it starts to rise, in pseudotime, and it is `early`
#'   if that is above zero.
#' @seealso [plotFates()]
#' @examples
#' sce <- simulateVelocity("tree", n.cells = 400, n.genes = 150)
#' sce <- kappaVelo(sce, clusters = "clusters")
#' clusterFlow(sce)
#' sce <- runFates(sce)
#' table(sce$terminal_state)
#' head(reducedDim(sce, "fate_probabilities"))
#' head(fateDrivers(sce, "stage 5A"))
#' @export
runFates <- function(x, clusters = NULL, terminal = NULL, num.threads = NULL) {
    sce <- .fitted(x)
    given <- .withColumns(sce, clusters = clusters)
    parts <- .python("fates", .resultParts(given$x),
        cluster_key = given$clusters, terminal = .ends(sce, terminal),
        n_threads = num.threads
    )
    found <- .unpack(parts$uns)
    noted <- metadata(.result(sce))
    noted$kappavelo$fates <- found$fates
    noted$kappavelo$drivers <- NULL
    noted[[.checksums]] <- found[[.checksums]]
    sce <- .withRecord(sce, noted)
    states <- .unpackColumns(parts$obs)
    for (name in .states) sce[[name]] <- states[[name]]
    .handBack(x, .storeAdded(sce, parts))
}

#' @rdname runFates
#' @export
clusterFlow <- function(x, clusters = NULL, num.threads = NULL) {
    given <- .withColumns(.fitted(x), clusters = clusters)
    .unpack(.python("table", .resultParts(given$x),
        tool = "cluster_flow", cluster_key = given$clusters,
        n_threads = num.threads
    ))
}

#' @rdname runFates
#' @export
fateDrivers <- function(x, fate, num.threads = NULL, swap_rownames = NULL) {
    .unpack(.python("table", .resultParts(.bySymbol(.fitted(x), swap_rownames)),
        tool = "drivers", fate = as.character(fate), n_threads = num.threads
    ))
}
