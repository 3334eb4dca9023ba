# Whatever holds the user's counts, as a SingleCellExperiment.

# These are added to the spliced or the unspliced counts.
.partNames <- c("ambiguous", "spanning")
.ambiguousRule <- "ambiguous_counts"
.countNames <- c(
    "spliced", "unspliced", "mature", "nascent", "exon", "intron", .partNames
)

.seuratCounts <- function(x) {
    counts <- list()
    for (name in SeuratObject::Assays(x)) {
        assay <- x[[name]]
        if (!methods::is(assay, "Assay5")) {
            counts[[name]] <- assay@counts
            next
        }
        seurat <- asNamespace("SeuratObject")
        # Layers that are split by sample are named "counts.a", "counts.b".
        layers <- sub("[.].*", "", seurat$Layers(assay))
        for (layer in intersect(c("counts", .countNames), layers)) {
            whole <- if (sum(layers == layer) == 1) assay else
                seurat$JoinLayers(assay, layers = layer)
            key <- if (layer == "counts") name else layer
            counts[[key]] <- seurat$LayerData(whole, layer = layer)
        }
    }
    counts
}

.fromSeurat <- function(x) {
    counts <- .seuratCounts(x)
    # Seurat filters each assay's genes apart, and an integrated one has few.
    own <- names(counts) %in% .countNames
    leading <- own & !names(counts) %in% .partNames
    if (!any(leading)) leading <- which.max(vapply(counts, nrow, 0L))
    genes <- unique(unlist(lapply(counts[leading], rownames)))
    fits <- own | vapply(counts, function(values) {
        all(genes %in% rownames(values), colnames(x) %in% colnames(values))
    }, TRUE)
    assays <- lapply(counts[fits], .laidOut, genes, colnames(x))
    sce <- SingleCellExperiment::SingleCellExperiment(
        assays,
        colData = S4Vectors::DataFrame(x[[]], check.names = FALSE),
        reducedDims = lapply(x@reductions, function(reduction) {
            places <- SeuratObject::Embeddings(reduction)
            unname(places[match(colnames(x), rownames(places)), , drop = FALSE])
        })
    )
    S4Vectors::metadata(sce)[[.ambiguousRule]] <- x@misc[[.ambiguousRule]]
    attr(sce, "lost") <- sprintf("assay %s", names(counts)[!fits])
    kept <- x@misc[[.resultName]]
    if (methods::is(kept, "SingleCellExperiment") &&
        all(colnames(x) %in% colnames(kept))) {
        kept <- kept[, colnames(x)]
        SingleCellExperiment::altExps(sce) <-
            SingleCellExperiment::altExps(kept)
        SingleCellExperiment::colPairs(sce) <-
            SingleCellExperiment::colPairs(kept)
        for (name in SingleCellExperiment::reducedDimNames(kept)) {
            SingleCellExperiment::reducedDim(sce, name) <-
                SingleCellExperiment::reducedDim(kept, name)
        }
    }
    sce
}

.asExperiment <- function(x) {
    if (identical(as.vector(class(x)), "Seurat")) {
        if (!requireNamespace("SeuratObject", quietly = TRUE)) {
            .refuse("A Seurat object needs the R package SeuratObject.")
        }
        return(.fromSeurat(x))
    }
    loadNamespace("SingleCellExperiment")
    if (methods::is(x, "SingleCellExperiment")) return(x)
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
