#' The verdict, ranked genes and a one-page report
#'
#' `velocityDirection()` says whether the counts show a direction: one is learnt
#' from half of the genes, and checked on the other half. A subset of the cells
#' is judged again, on its own. `rankVelocityGenes()` lists the genes that
#' rise fastest in each cluster, for their spread. `velocityReport()` writes
#' one self-contained HTML page with the verdict and its evidence.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()].
#' @param clusters,colour_by The `colData` column that holds the clusters.
#' @param n.genes How many genes to list for each cluster, at most.
#' @param file The `.html` file to write.
#' @param dimred The embedding to draw on; by default the best there is.
#' @param title The page's title.
#' @param overwrite Replace whatever is at `file`. By default only an earlier
#'   report is replaced, unless it has been changed.
#' @param condition,sample The `colData` columns with conditions to compare, as
#'   [compareVelocity()] does, and with their samples.
#'
#' @return `velocityDirection()`: a list with `supported` (whether any
#'   population has a direction), its `p_value`, the same as a z-score
#'   (`statistic`), and the `threshold` for that. If the fit was given clusters
#'   or batches, the tables `by_cluster` and `by_batch` judge each on its own
#'   cells; with a lineage, a root or times, there is the table `guides`. For a
#'   subset that is too small to judge, `supported` is `NA`.
#'   `rankVelocityGenes()`: a data frame. `velocityReport()`: `file`, invisibly.
#' @examples
#' sce <- kappaVelo(simulateVelocity("line", n.cells = 400, n.genes = 150))
#' velocityDirection(sce)
#' rankVelocityGenes(sce, "clusters", n.genes = 2)
#' velocityReport(sce, tempfile(fileext = ".html"), colour_by = "clusters")
#' @export
velocityDirection <- function(x) {
    x <- .asExperiment(x)
    if (!.hasResult(x)) {
        .refuse("There is no verdict. Run kappaVelo() or ecoVelo() first.")
    }
    found <- metadata(.result(x))$kappavelo$direction
    if (all(found$n_cells == ncol(x))) return(found)
    found <- .unpack(.python("verdict", list(x = .packResult(x))))
    found$supported <- as.logical(found$supported)
    found
}

#' @rdname velocityDirection
#' @export
rankVelocityGenes <- function(x, clusters, n.genes = NULL) {
    input <- list(x = .velocityParts(.asExperiment(x), graphs = FALSE))
    .unpack(.python("table", input,
        tool = "rank_genes", groupby = clusters, n_genes = n.genes
    ))
}

#' @rdname velocityDirection
#' @export
velocityReport <- function(x, file, colour_by = NULL, dimred = NULL, # nolint
                           title = NULL, condition = NULL, sample = NULL,
                           overwrite = FALSE) {
    x <- .asExperiment(x)
    .python("report", list(x = .velocityParts(x)),
        path = path.expand(file), color = colour_by,
        dimred = .dimredName(x, dimred), title = title,
        condition_key = condition, sample_key = sample, overwrite = overwrite
    )
    invisible(file)
}
