#' Read spliced and unspliced counts
#'
#' `readVelocity()` opens the output of velocyto, STARsolo, kb-python and
#' alevin-fry, `.h5ad`, `.zarr` and `.rds` files, and results saved by the
#' command line. `attachVelocityCounts()` adds such counts to an object that you
#' have analysed already: it matches samples, barcodes and genes however they
#' are spelt, says how many matched, and stops if that is ambiguous.
#'
#' @param path A file, or any folder that holds one tool's output; gzipped or
#'   not. Several paths are joined as samples, which take the vector's names.
#' @param ambiguous Where counts go that fit both kinds: `"spliced"` (the
#'   default), `"unspliced"` or `"drop"`.
#' @param x A SingleCellExperiment, a SummarizedExperiment or a Seurat object.
#' @param counts Paths as for `path`, or an object with both kinds of counts.
#' @param sample The `colData` column with each cell's sample, for when the cell
#'   names do not tell.
#'
#' @return `readVelocity()`: a SingleCellExperiment with sparse assays `spliced`
#'   and `unspliced`. `attachVelocityCounts()`: `x` with those assays; cells and
#'   genes without a match have zeros.
#' @examples
#' path <- tempfile(fileext = ".rds")
#' saveRDS(simulateVelocity("line", n.cells = 50, n.genes = 20), path)
#' counts <- readVelocity(path)
#'
#' analysed <- SingleCellExperiment(list(counts = assay(counts)[, 40:1]))
#' assayNames(attachVelocityCounts(analysed, counts))
#' @export
readVelocity <- function(path, ambiguous = NULL) {
    if (.isRds(path)) {
        sce <- .asExperiment(.readRds(path))
        if (.hasResult(sce)) return(sce)
        counts <- .countParts(sce)
        layers <- .python("settle", list(x = counts), ambiguous = ambiguous)
        return(.withCounts(sce, layers))
    }
    parts <- .python("read",
        paths = path.expand(path), samples = names(path), ambiguous = ambiguous
    )
    saved <- "kappavelo" %in% names(parts$uns$items)
    if (saved) .unpackSaved(parts) else .unpackExperiment(parts)
}

.isRds <- function(path) {
    is.character(path) && length(path) == 1 && grepl("[.]rds$", tolower(path))
}

.readRds <- function(path) {
    if (!file.exists(path)) .refuse(path, " does not exist.")
    tryCatch(.readObject(path), error = function(cause) {
        .refuse(path, ": ", conditionMessage(cause))
    })
}

.countParts <- function(x, assays = .countAssays(x, NULL, NULL)) {
    .packParts(x, assays, dimreds = list(), graphs = list(), uns = list())
}

# The new counts include the ambiguous ones, which must not be added again.
.withCounts <- function(x, layers) {
    for (name in names(layers)) {
        assay(x, name, withDimnames = FALSE) <- layers[[name]]
    }
    assay(x, "ambiguous") <- NULL
    x
}

#' @rdname readVelocity
#' @export
attachVelocityCounts <- function(x, counts, sample = NULL, ambiguous = NULL) {
    isSeurat <- inherits(x, "Seurat")
    sce <- if (!isSeurat) .asExperiment(x) else SingleCellExperiment(
        colData = S4Vectors::DataFrame(x[[]], check.names = FALSE),
        rowData = S4Vectors::DataFrame(row.names = rownames(x))
    )
    if (is.null(colnames(sce)) || is.null(rownames(sce))) {
        .refuse("Cells and genes are matched by name, and `x` has no names.")
    }
    if (.isRds(counts)) counts <- .readRds(counts)
    objects <- list(x = .countParts(sce, character()))
    paths <- if (is.character(counts)) counts
    if (is.null(paths)) objects$counts <- .countParts(.asExperiment(counts))
    attached <- .python("attach", objects,
        paths = if (length(paths)) path.expand(paths), samples = names(paths),
        sample_key = sample, ambiguous = ambiguous
    )
    sce <- .withCounts(sce, attached$layers)
    metadata(sce)$attached <- .unpack(attached$matched)
    if (!isSeurat) return(sce)
    for (name in names(attached$layers)) {
        x[[name]] <- SeuratObject::CreateAssayObject(assay(sce, name))
    }
    x@assays$ambiguous <- NULL
    x
}
