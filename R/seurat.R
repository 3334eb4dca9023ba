# Putting a result into a Seurat object. convert-seurat.R reads it from there.

.checkRoomInSeurat <- function(x) {
    if (.resultName %in% names(x@assays) && !.hasOwnAssay(x)) {
        .refuse("The assay 'velocity' is not kappaVelo's. Rename it.")
    }
}

# Its `data` are the velocities, so FeaturePlot() takes "velocity_<gene>".
.velocityAssay <- function(result) {
    made <- SeuratObject::CreateAssayObject(
        .zeros(dim(result), dimnames(result))
    )
    made@data <- assay(result, "velocity")
    made@meta.features <- as.data.frame(rowData(result))
    made@key <- paste0(.resultName, "_")
    made
}

# Seurat's plots take the first reduction with "umap" in its name, from those
# of the default assay if that has any. So arrows belong to no assay, and our
# embeddings to that of the user's own.
.reductionAssay <- function(x, name) {
    if (startsWith(name, "velocity_")) return("none")
    usual <- .attempt(SeuratObject::DefaultDimReduc, x)
    SeuratObject::DefaultAssay(if (is.character(usual)) x[[usual]] else x)
}

.withReductions <- function(x, dimreds) {
    before <- .seuratEmbeddings(x)
    x@reductions[setdiff(names(before), names(dimreds))] <- NULL
    for (name in names(dimreds)) {
        places <- dimreds[[name]]
        if (identical(unname(places), before[[name]])) next
        key <- paste0(gsub("[^[:alnum:]]", "", name), "_")
        colnames(places) <- paste0(key, seq_len(ncol(places)))
        assay <- .reductionAssay(x, name)
        x@reductions[[name]] <- SeuratObject::CreateDimReducObject(
            places, key = key, assay = assay, global = assay == "none"
        )
    }
    x
}

.intoSeurat <- function(x, sce) {
    .checkRoomInSeurat(x)
    cells <- x@meta.data
    isGone <- !names(cells) %in% names(colData(sce))
    cells[isGone | startsWith(names(cells), .fatePrefix)] <- NULL
    own <- as.list(colData(sce))
    own <- own[startsWith(names(own), "velocity_")]
    own <- c(own[!startsWith(names(own), .fatePrefix)], .fateColumns(sce))
    own[[.cellNumber]] <- seq_len(ncol(sce))
    cells[names(own)] <- own
    x@meta.data <- cells
    x@assays[[.resultName]] <- .velocityAssay(.result(sce))
    dimreds <- lapply(.dimreds(sce), `rownames<-`, colnames(sce))
    hidden <- names(dimreds) %in% if (.hasFates(sce)) .fates
    kept <- SingleCellExperiment(colData = colData(sce)[0])
    kept <- .withGraphs(.withDimreds(kept, dimreds[hidden]), .graphs(sce))
    x@misc[[.resultName]] <- .withResult(kept, .result(sce))
    .withReductions(x, dimreds[!hidden])
}
