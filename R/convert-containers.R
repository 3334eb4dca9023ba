# Whatever holds the user's counts, as a SingleCellExperiment.

# These are added to the spliced or the unspliced counts.
.partNames <- c("ambiguous", "spanning")
.ambiguousRule <- "ambiguous_counts"
.countNames <- c(
    "spliced", "unspliced", "mature", "nascent", "exon", "intron", .partNames
)

# Counts with genes of their own, on the genes of the spliced and unspliced
# ones. Others stay if they have those genes; an integrated assay has few.
.onSameGenes <- function(counts, cells) {
    own <- names(counts) %in% .countNames
    leading <- own & !names(counts) %in% .partNames
    if (!any(leading)) leading <- which.max(vapply(counts, nrow, 0L))
    genes <- unique(unlist(lapply(counts[leading], rownames)))
    fits <- own | vapply(counts, function(values) {
        all(genes %in% rownames(values), cells %in% colnames(values))
    }, TRUE)
    lapply(counts[fits], .laidOut, genes, cells)
}

# Seurat's as.SingleCellExperiment() makes an altExp of each kind of counts.
.withCountAssays <- function(x) {
    known <- intersect(SummarizedExperiment::assayNames(x), .countNames)
    others <- intersect(.altExpNames(x), .countNames)
    if (!length(setdiff(others, known)) || length(known) > 1) return(x)
    own <- SummarizedExperiment::assays(x)
    others <- as.list(SingleCellExperiment::altExps(x))[setdiff(others, known)]
    main <- SingleCellExperiment::mainExpName(x)
    if (isTRUE(main %in% .countNames)) names(own)[1] <- main
    counts <- c(as.list(own), lapply(others, SummarizedExperiment::assay))
    assays <- .onSameGenes(counts, colnames(x))
    genes <- rownames(assays[[1]])
    known <- all(genes %in% rownames(x))
    SingleCellExperiment::SingleCellExperiment(assays,
        colData = SummarizedExperiment::colData(x),
        rowData = if (known) .geneTable(x)[genes, , drop = FALSE],
        reducedDims = SingleCellExperiment::reducedDims(x),
        metadata = S4Vectors::metadata(x)
    )
}

.asExperiment <- function(x) {
    if (identical(as.vector(class(x)), "Seurat")) {
        if (!requireNamespace("SeuratObject", quietly = TRUE)) {
            .refuse("A Seurat object needs the R package SeuratObject.")
        }
        return(.fromSeurat(x))
    }
    loadNamespace("SingleCellExperiment")
    if (methods::is(x, "SingleCellExperiment")) {
        # Objects from before 2020 have other slots.
        isOld <- SingleCellExperiment::objectVersion(x) < "1.11.3"
        return(if (isOld) SingleCellExperiment::updateObject(x) else x)
    }
    if (methods::is(x, "SummarizedExperiment")) {
        sce <- methods::as(x, "SingleCellExperiment")
        SummarizedExperiment::rowData(sce) <- .geneTable(x)
        return(sce)
    }
    if (!is.list(x) || !length(x) || any(lengths(lapply(x, dim)) != 2)) {
        .refuse(
            "Expected a SingleCellExperiment, a SummarizedExperiment, a ",
            "Seurat object or a named list of genes x cells matrices, not ",
            "this ", class(x)[1], "."
        )
    }
    SingleCellExperiment::SingleCellExperiment(.aligned(x))
}

# dropEst's matrices each list only the genes and cells that they count.
.aligned <- function(matrices) {
    named <- Filter(length, lapply(matrices, function(x) unname(dimnames(x))))
    if (length(unique(lapply(matrices, dim))) == 1 &&
        length(unique(named)) <= 1) {
        return(matrices)
    }
    sides <- lapply(seq_len(2), function(side) {
        lapply(matrices, function(x) dimnames(x)[[side]])
    })
    meets <- function(own) vapply(own, function(x) any(x %in% own[[1]]), TRUE)
    if (!all(unlist(lapply(sides, meets)))) {
        .refuse(
            "The matrices differ in their genes or cells, and share no names ",
            "to match them by."
        )
    }
    all <- lapply(sides, function(own) unique(unlist(own)))
    lapply(matrices, .laidOut, all[[1]], all[[2]])
}
