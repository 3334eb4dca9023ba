# A Seurat object as a SingleCellExperiment.
#
# Its result lies in Misc(), which RenameCells() passes over, so a column
# numbers each cell's place there. merge() and as.SingleCellExperiment() drop
# Misc(), so the velocities are an assay as well.

.cellNumber <- "velocity_cell"
.ownGeneColumn <- "flow_genes"

# Ours, or what as.Seurat() has made of our altExp.
.hasOwnAssay <- function(x) {
    assay <- x@assays[[.resultName]]
    methods::is(assay, "Assay") && (
        .cellNumber %in% names(x[[]]) || .ownGeneColumn %in% names(assay[[]])
    )
}

.seuratCounts <- function(x) {
    counts <- list()
    ours <- if (.hasOwnAssay(x)) .resultName
    for (name in setdiff(SeuratObject::Assays(x), ours)) {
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

.seuratEmbeddings <- function(x) {
    lapply(x@reductions, function(reduction) {
        places <- SeuratObject::Embeddings(reduction)
        unname(places[match(colnames(x), rownames(places)), , drop = FALSE])
    })
}

# NULL if the object has none for its cells.
.keptInMisc <- function(x) {
    kept <- x@misc[[.resultName]]
    if (!methods::is(kept, "SingleCellExperiment")) return()
    if (is.null(.result(kept))) return()
    at <- x[[]][[.cellNumber]]
    if (is.null(at)) at <- match(colnames(x), colnames(kept))
    if (!all(at %in% seq_len(ncol(kept))) || anyDuplicated(at)) return()
    if (!identical(at, seq_len(ncol(kept)))) kept <- kept[, at]
    colnames(kept) <- colnames(x)
    kept
}

.withSeuratResult <- function(sce, x) {
    kept <- .keptInMisc(x)
    if (!is.null(kept)) {
        sce <- .withGraphs(.withDimreds(sce, .dimreds(kept)), .graphs(kept))
        sce <- .withResult(sce, .result(kept))
    } else if (.hasOwnAssay(x)) {
        values <- x@assays[[.resultName]]@data
        remains <- SingleCellExperiment::SingleCellExperiment(list(
            velocity = .laidOut(values, rownames(values), colnames(x))
        ))
        SummarizedExperiment::rowData(remains)[[.ownGeneColumn]] <- NA
        colnames(remains) <- colnames(sce)
        sce <- .withResult(sce, remains)
    }
    sce
}

.fromSeurat <- function(x) {
    counts <- .seuratCounts(x)
    assays <- .onSameGenes(counts, colnames(x))
    sce <- SingleCellExperiment::SingleCellExperiment(
        assays,
        colData = S4Vectors::DataFrame(x[[]], check.names = FALSE),
        reducedDims = .seuratEmbeddings(x)
    )
    S4Vectors::metadata(sce)[[.ambiguousRule]] <- x@misc[[.ambiguousRule]]
    lost <- setdiff(names(counts), names(assays))
    attr(sce, "lost") <- sprintf("assay %s", lost)
    .withSeuratResult(sce, x)
}
