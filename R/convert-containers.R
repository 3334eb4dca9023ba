# Whatever holds the user's counts, as a SingleCellExperiment.

.countNames <- c("spliced", "unspliced", "ambiguous", "mature", "nascent")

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
    leading <- c(intersect(.countNames, names(counts)), names(counts))[1]
    genes <- rownames(counts[[leading]])
    # Seurat filters each assay's genes apart.
    for (name in intersect(.countNames, names(counts))) {
        genes <- intersect(genes, rownames(counts[[name]]))
    }
    fits <- vapply(counts, function(values) {
        all(genes %in% rownames(values), colnames(x) %in% colnames(values))
    }, TRUE)
    assays <- lapply(counts[fits], function(values) {
        same <- identical(dimnames(values), list(genes, colnames(x)))
        if (same) values else values[genes, colnames(x), drop = FALSE]
    })
    sce <- SingleCellExperiment::SingleCellExperiment(
        assays,
        colData = S4Vectors::DataFrame(x[[]], check.names = FALSE),
        reducedDims = lapply(x@reductions, function(reduction) {
            places <- SeuratObject::Embeddings(reduction)
            unname(places[match(colnames(x), rownames(places)), , drop = FALSE])
        })
    )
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
        SummarizedExperiment::rowData(sce) <- SummarizedExperiment::rowData(x)
        return(sce)
    }
    shapes <- if (is.list(x)) unique(lapply(x, dim))
    if (length(shapes) != 1 || length(shapes[[1]]) != 2) {
        .refuse(
            "Expected a SingleCellExperiment, a SummarizedExperiment, a ",
            "Seurat object or a named list of genes x cells matrices of one ",
            "size, not this ", class(x)[1], "."
        )
    }
    if (length(unique(Filter(length, lapply(x, dimnames)))) > 1) {
        .refuse("The matrices differ in their genes or cells, or their order.")
    }
    SingleCellExperiment::SingleCellExperiment(x)
}
