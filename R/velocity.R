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

# `counts` has the genes to fit, and the cells of `sce`, which gets the result.
# `keys` name the columns that the fit needs.
.fit <- function(sce, counts, assays, method, keys, use.dimred = NULL, ...) {
    dimreds <- .dimreds(sce)
    drawable <- vapply(dimreds, ncol, 0L) %in% 2:3
    genes <- rownames(.geneTable(counts))
    if (!length(genes)) genes <- seq_len(nrow(counts))
    input <- .packParts(counts, assays,
        obs = list2DF(as.list(colData(sce))[unique(unlist(keys))]),
        var = S4Vectors::DataFrame(.row = seq_along(genes), row.names = genes),
        dimreds = dimreds[drawable | names(dimreds) %in% use.dimred],
        graphs = list(),
        uns = metadata(sce)[names(metadata(sce)) == .ambiguousRule]
    )
    parts <- .python("estimate", list(x = input),
        method = method, use_rep = use.dimred, cluster_key = keys$cluster_key,
        batch_key = keys$batch_key, time_key = keys$time_key,
        columns = names(colData(sce)), ...
    )
    own <- .geneTable(counts)[parts$var$items$.row$values, , drop = FALSE]
    parts$var$items$.row <- NULL
    .storeResult(sce, parts, own[setdiff(names(own), names(parts$var$items))])
}

.estimate <- function(x, method, assay.spliced, assay.unspliced, subset.row,
                      use.dimred, clusters, batch, include.row, root = NULL,
                      time = NULL, ...) {
    if (inherits(x, "Seurat")) .checkRoomInSeurat(x)
    given <- .withColumns(.withoutResult(.asExperiment(x)),
        clusters = clusters, batch = batch, time = time
    )
    sce <- given$x
    counts <- .withCountAssays(sce)
    taken <- .geneMask(subset.row, counts, "subset.row")
    keys <- list(
        cluster_key = given$clusters, batch_key = given$batch,
        time_key = given$time
    )
    .handBack(x, .fit(sce, counts,
        .countAssays(counts, assay.spliced, assay.unspliced), method, keys,
        use.dimred = .dimredName(sce, use.dimred),
        exclude_genes = if (!is.null(taken)) !taken,
        include_genes = .geneMask(include.row, counts, "include.row"),
        root = if (!is.null(root)) .root(root, sce, given$clusters), ...
    ))
}

#' Estimate RNA velocity
#'
#' `kappaVelo()` fits one flow that all genes share, and gives each gene its
#' rates. `ecoVelo()` points each cell at the cells whose spliced counts look
#' like its unspliced ones. Both judge whether the counts show a direction, and
#' where; a message says if the evidence is too weak.
#'
#' **The default methods are our own** extensions of kappa-velo and eco-velo,
#' and have not been peer reviewed; nor has the verdict. `preset = "paper"` runs
#' the methods as published.
#'
#' @param x Raw counts: a SingleCellExperiment, a SummarizedExperiment, a Seurat
#'   object, or a named list of genes x cells matrices. Matrices may be dense,
#'   sparse or delayed. Those of a list are matched by their names.
#' @param ... Passed to the method.
#' @param assay.spliced,assay.unspliced The assays with the counts. By default
#'   `spliced` (or `mature`, `exon` or `counts`) plus any `ambiguous`, and
#'   `unspliced` (or `nascent` or `intron`) plus any `spanning`. AltExps of
#'   those names serve too.
#' @param preset `"default"`, or `"paper"` for the method as published.
#' @param clusters The `colData` column that holds the clusters, or a value for
#'   each cell. Each cluster gets a verdict of its own.
#' @param lineage Known pairs of parent and child clusters: a list of pairs, or
#'   a table of two columns. They guide the fit, and a message says where the
#'   counts contradict them.
#' @param root The clusters or the cells that the process starts from. What
#'   could mean either is refused.
#' @param batch The samples or batches, as a column or values. They get one
#'   fit, which allows for each one's depth and capture. Each has a verdict, and
#'   one that clearly moves otherwise keeps its own arrows.
#' @param time The sampling times, as a column or values: numbers, or an
#'   ordered factor. They guide the fit. Where numbers constrain it, velocities
#'   and rates are per unit of those times, and there is a `velocity_time`.
#' @param use.dimred The `reducedDim` to find neighbours in, such as an
#'   integrated embedding. By default our own principal components.
#' @param subset.row The genes that may be used, by default all: row names,
#'   symbols from `rowData`, positions or a logical vector.
#' @param include.row Genes to keep whatever the filters say, given likewise.
#' @param n.top.genes How many variable genes to take: by default 2,000, or
#'   5,000 with `preset = "paper"`.
#' @param min.counts What a gene needs in each assay. By default 20 in all,
#'   falling to 3 with under 1,000 cells. With `preset = "paper"` it is the
#'   gene's largest count: 4 (3 in `ecoVelo()`), or less if under 200 genes
#'   would remain.
#' @param n.pcs How many principal components: by default 30, or 15 with
#'   `preset = "paper"`.
#' @param k Neighbours of each cell: by default 30, or the square root of the
#'   number of cells if that is less.
#' @param smooth Average over neighbours: counts in `kappaVelo()`, arrows in
#'   `ecoVelo()`. By default `TRUE`, but for the published eco-velo.
#' @param min.likelihood With `preset = "paper"`, the fit that a gene needs: by
#'   default 0.4, or the median if that is lower.
#' @param n.candidates Among how many nearest cells mutual neighbours are
#'   sought: by default 50, or fewer in small data.
#' @param n.partners How many of them an arrow averages; by default 5.
#' @param num.threads By default `getOption("mc.cores", 2)`, which all other
#'   functions use too. The result does not depend on it.
#'
#' @return `x` with all that it had; a SummarizedExperiment or a list becomes a
#'   SingleCellExperiment. It gains the columns listed below, and:
#'
#'   * `altExp(x, "velocity")`: the velocity genes. Its assays are the counts
#'     `spliced` and `unspliced`, the same normalised and smoothed (`Ms`, `Mu`),
#'     and `velocity`, the change of `Ms` per unit of time. Other packages
#'     expect `logcounts`, which are of the spliced counts, and `counts`, which
#'     are empty so that no cell's total changes.
#'   * `reducedDim(x, "velocity_<name>")`: arrows on each 2-D or 3-D embedding.
#'     Without one, `x` also gains a layout named `force`.
#'   * `colPair(x, "velocity_transitions")`: transition probabilities.
#'
#'   A Seurat object gains the cells' columns, the reductions and an assay
#'   `velocity`, and keeps the rest in `Misc(x, "velocity")`.
#' @section Columns of the cells:
#'   * `velocity_confidence`: 0 to 1. From 0.5 on, the arrow can be believed.
#'   * `velocity_pseudotime`: travel time from 0 to 1.
#'   * `velocity_length`: the velocity's length in gene space.
#'   * `velocity_defined`: whether the cell has an arrow.
#'   * `velocity_pace` (the default `kappaVelo()`): 1 if the cell keeps up with
#'     its neighbours, and negative if it runs backwards.
#'   * `velocity_size_factor`, `velocity_unspliced_share`: the cell's depth
#'     relative to the median, and its unspliced share.
#'   * `velocity_batch` (with `batch`): the number of the cell's batch, from 0.
#'   * `velocity_time` (with a clock): the cell's own time.
#'   * `velocity_left_out` (if any take no part): why, such as `empty droplet`.
#'   * `velocity_given_clusters` and the like: what you gave as values.
#'   * `velocity_cell` (Seurat): the cell's place in `Misc(x, "velocity")`.
#' @section Columns of the velocity genes:
#'   Beside your own, `rowData(altExp(x, "velocity"))` has:
#'
#'   * `alpha`, `beta`, `gamma` (`kappaVelo()`): the rates of transcription,
#'     splicing and decay; `NA` where the counts cannot determine them. `kappa`,
#'     the gene's time scale, equals `beta`.
#'   * `alpha_se`, `beta_se`, `gamma_se` (the default `kappaVelo()`): the
#'     standard error of each rate's natural log.
#'   * `lag_q_value`, `flow_support` (likewise): the false discovery rate at
#'     which the gene's own unspliced counts lead, and the size of that lead,
#'     from -1 to 1.
#'   * `u_scale`, `u_switch`, `u_base`, `s_base`, `likelihood` (the published
#'     kappa-velo): the scale, switch, start and fit of the gene's curve.
#'   * `flow_genes`: whether the gene has a say in the direction.
#'   * `velocity_genes`, `velocity_included`, `residual_variance`: whether it
#'     passed the filters, whether `include.row` named it, and its variability.
#' @section Joining and converting:
#'   The result follows subsets and renamed cells. `cbind()`, and Seurat's
#'   `merge()` and `as.SingleCellExperiment()`, keep each cell's velocities and
#'   columns; plots and tests then judge the cells again, with a message.
#'   `cbind()` of separate fits needs kappaVelo to be loaded, and drops their
#'   arrows and any `force` or `VeloViz` layout that it made. Such fits have a
#'   time scale each, so fit samples together, with `batch`, to compare them.
#' @references Marot-Lassauzaie V, Bouman BJ, Donaghy FD, Demerdash Y, Essers
#'   MAG, Haghverdi L (2022). Towards reliable quantification of cell state
#'   velocities. *PLOS Computational Biology* 18(9): e1010031.
#'   \doi{10.1371/journal.pcbi.1010031}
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
