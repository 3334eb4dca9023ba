# Getting velocities out of the user's object, and results back into it.

# Only some runs write these.
.occasionalColumns <- c(
    "velocity_pace", "velocity_batch", "velocity_time", "velocity_left_out"
)

.checkName <- function(name, known, what) {
    if (is.null(name)) return()
    if (!is.character(name) || length(name) != 1) {
        .refuse("Give the ", what, " by its name.")
    }
    if (!name %in% known) {
        .refuse(
            "There is no ", what, " '", name, "' (found: ", .quoted(known), ")."
        )
    }
}

.dimredName <- function(x, dimred) {
    if (is.null(dimred)) return()
    known <- reducedDimNames(x)
    if (is.numeric(dimred)) dimred <- known[dimred]
    alike <- known[tolower(known) %in% tolower(dimred)]
    if (length(alike) == 1) dimred <- alike
    .checkName(dimred, known, "reducedDim")
    dimred
}

# Our own result, or one with a velocity assay, as velociraptor returns.
.velocityParts <- function(x, graphs = TRUE) {
    if (.hasResult(x)) return(.packResult(x, graphs))
    if (!"velocity" %in% assayNames(x)) {
        .refuse("There are no velocities. Run kappaVelo() or ecoVelo() first.")
    }
    wanted <- intersect(c("spliced", "Ms", "Mu", "velocity"), assayNames(x))
    noted <- metadata(x)[names(metadata(x)) == .checksums]
    .packParts(x, .assayMap(x)[wanted], uns = noted)
}

.lineagePairs <- function(lineage) {
    if (!length(lineage)) return()
    if (is.data.frame(lineage)) {
        # as.matrix() would pad numbers with spaces.
        lineage <- do.call(cbind, lapply(lineage, as.character))
    }
    pairs <- if (is.matrix(lineage)) asplit(lineage, 1) else lineage
    if (!is.list(pairs)) pairs <- list(pairs)
    # list(from = , to = ) and list(parent = children) would pass for pairs.
    hasNames <- is.list(lineage) && !is.null(names(lineage))
    if (hasNames || any(lengths(pairs) != 2)) {
        .refuse(
            "Each pair of the lineage needs a parent and a child: ",
            "list(c(\"A\", \"B\"), c(\"B\", \"C\")), or a table of two columns."
        )
    }
    unname(do.call(rbind, lapply(pairs, as.character)))
}

# Seurat plots columns, and would take a reduction of fates for an embedding.
.fateColumns <- function(sce) {
    if (!.hasFates(sce)) return(list())
    fates <- reducedDims(sce, withDimnames = FALSE)[[.fates]]
    columns <- lapply(colnames(fates), function(name) unname(fates[, name]))
    names(columns) <- sprintf("velocity_fate_%s", colnames(fates))
    c(as.list(colData(sce))[intersect(.states, names(colData(sce)))], columns)
}

# The updated experiment, in the class that the user gave.
.handBack <- function(x, sce) {
    if (!inherits(x, "Seurat")) return(sce)
    for (name in grep("^velocity_", names(colData(sce)), value = TRUE)) {
        x@meta.data[[name]] <- sce[[name]]
    }
    earlier <- .fromSeurat(x)
    x@meta.data[setdiff(.occasionalColumns, names(colData(sce)))] <- NULL
    x@meta.data[names(.fateColumns(earlier))] <- NULL
    x@meta.data[names(.fateColumns(sce))] <- .fateColumns(sce)
    before <- reducedDims(earlier)
    hidden <- intersect(reducedDimNames(sce), if (.hasFates(sce)) .fates)
    x@reductions[setdiff(names(before), reducedDimNames(sce))] <- NULL
    for (name in setdiff(reducedDimNames(sce), hidden)) {
        places <- reducedDim(sce, name)
        if (identical(unname(places), unname(before[[name]]))) next
        key <- paste0(gsub("[^[:alnum:]]", "", name), "_")
        colnames(places) <- paste0(key, seq_len(ncol(places)))
        x@reductions[[name]] <- SeuratObject::CreateDimReducObject(
            places, key = key, assay = SeuratObject::DefaultAssay(x)
        )
    }
    x@misc[[.resultName]] <- SingleCellExperiment(
        colData = colData(sce)[0], altExps = altExps(sce),
        colPairs = colPairs(sce), reducedDims = reducedDims(sce)[hidden]
    )
    x
}

# A method takes whatever .asExperiment() does; "ANY" is for Seurat.
.setMethods <- function(generic, definition, where = parent.frame()) {
    for (class in c("SummarizedExperiment", "list", "ANY")) {
        setMethod(generic, class, definition, where = where)
    }
}
