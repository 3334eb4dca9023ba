# Getting velocities out of the user's object, and results back into it.

# Only some runs write these.
.occasionalColumns <- c(
    "velocity_pace", "velocity_batch", "velocity_time", "velocity_left_out"
)
.fatePrefix <- "velocity_fate_"

.resultParts <- function(x) {
    if (!.hasResult(x)) {
        .refuse("There is no result. Run kappaVelo() or ecoVelo() first.")
    }
    list(x = .packResult(x))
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

# Seurat plots columns, and would take a reduction of fates for an embedding.
.fateColumns <- function(sce) {
    if (!.hasFates(sce)) return(list())
    fates <- .dimreds(sce)[[.fates]]
    columns <- lapply(colnames(fates), function(name) unname(fates[, name]))
    names(columns) <- sprintf("%s%s", .fatePrefix, colnames(fates))
    c(as.list(colData(sce))[intersect(.states, names(colData(sce)))], columns)
}

# The updated experiment, in the class that the user gave.
.handBack <- function(x, sce) {
    if (inherits(x, "Seurat")) .intoSeurat(x, sce) else sce
}

# A method takes whatever .asExperiment() does; "ANY" is for Seurat.
.setMethods <- function(generic, definition, where = parent.frame()) {
    for (class in c("SummarizedExperiment", "list", "ANY")) {
        setMethod(generic, class, definition, where = where)
    }
}
