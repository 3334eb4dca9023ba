# Results in objects that were joined or converted.
#
# cbind(), and Seurat's merge() and as.SingleCellExperiment(), keep the cells'
# velocities but not the record and the graphs of a fit. Those are made again.

# Whether the altExp is what is left of a result of ours.
.hasRemains <- function(x) {
    result <- .result(x)
    !is.null(result) && !.hasResult(x) && (
        .cellNumber %in% names(colData(x)) ||
            .ownGeneColumn %in% names(rowData(result))
    )
}

# NULL if they are gone: as.Seurat() keeps only the logcounts of an altExp.
.remainingVelocities <- function(x) {
    kept <- intersect(c("velocity", "logcounts"), assayNames(.result(x)))
    values <- if (length(kept)) assay(.result(x), kept[1])
    if (length(values) && min(values, na.rm = TRUE) < 0) values
}

# The counts of the genes that have velocities. cbind() keeps each fit's own,
# which serve if the object's are gone or go by other names.
.remainingCounts <- function(x) {
    remains <- .result(x)
    counts <- .withCountAssays(x)
    isWhole <- all(rownames(remains) %in% rownames(counts)) &&
        is.character(.attempt(.countAssays, counts, NULL, NULL))
    if (!isWhole && "unspliced" %in% assayNames(remains)) return(remains)
    genes <- intersect(rownames(remains), rownames(counts))
    if (!length(genes)) .refuse("The genes were renamed. Fit them again.")
    counts <- counts[genes, ]
    rowData(counts) <- rowData(remains)[genes, , drop = FALSE]
    counts
}

# The experiment with its whole result, for the functions that read one.
.fitted <- function(x) {
    sce <- .asExperiment(x)
    velocities <- if (.hasRemains(sce)) .remainingVelocities(sce)
    if (is.null(velocities)) return(sce)
    counts <- .remainingCounts(sce)
    assays <- c(.countAssays(counts, NULL, NULL), velocity = "velocity")
    assay(counts, "velocity") <- velocities[rownames(counts), , drop = FALSE]
    message(
        "This object was joined or converted since the fit, so its cells are ",
        "judged again; embedVelocity() stores that. Samples that were fitted ",
        "apart share a time scale only after kappaVelo(x, batch = )."
    )
    given <- intersect(paste0(.givenPrefix, "clusters"), names(colData(sce)))
    .fit(.withoutResult(sce), counts, assays, "joined",
        keys = list(cluster_key = if (length(given)) given)
    )
}

.withoutArrows <- function(x, orFates = .hasFates(x)) {
    known <- .dimredNames(x)
    arrows <- known %in% paste0("velocity_", known)
    # A conversion writes them in capitals, and may move their embedding away.
    if (.hasRemains(x)) arrows <- startsWith(tolower(known), "velocity_")
    derived <- arrows | known %in% if (orFates) .fates
    x <- .withDimreds(x, .removals(known[derived]))
    .withGraphs(x, .removals(.sharedGraphs))
}

# Arrows and graphs of an earlier run would be taken for the next one's.
.withoutResult <- function(x) {
    if (is.null(.result(x))) return(x)
    if (!.hasResult(x) && !.hasRemains(x)) {
        .refuse("The altExp 'velocity' is not kappaVelo's. Rename it.")
    }
    columns <- names(colData(x))
    fates <- columns[startsWith(columns, .fatePrefix)]
    # as.Seurat() keeps the fates, but not the record that says whose they are.
    known <- c(columns, .dimredNames(x))
    hasAll <- all(c(.states, .fates) %in% known)
    areOurs <- .hasFates(x) || length(fates) || .hasRemains(x) && hasAll
    states <- if (areOurs) .states
    x <- .withoutArrows(x, areOurs)
    gone <- columns %in% c(.occasionalColumns, .cellNumber, fates, states)
    x@colData <- x@colData[!gone]
    x
}

# What a fit has of some `genes`, in an altExp that fits those of the others.
.remains <- function(x, genes) {
    assays <- list(
        spliced = .zeros(c(length(genes), ncol(x))),
        unspliced = .zeros(c(length(genes), ncol(x))),
        velocity = matrix(NA_real_, length(genes), ncol(x))
    )
    if (!is.null(.result(x))) {
        own <- `colnames<-`(.result(x), seq_len(ncol(x)))
        for (name in intersect(c("spliced", "unspliced"), assayNames(own))) {
            assays[[name]] <- .laidOut(assay(own, name), genes, colnames(own))
            dimnames(assays[[name]]) <- list(NULL, NULL)
        }
        velocities <- .remainingVelocities(x)
        if (!is.null(velocities)) {
            assays$velocity[match(rownames(own), genes), ] <-
                as.matrix(velocities)
        }
    }
    remains <- SingleCellExperiment(assays)
    dimnames(remains) <- list(genes, colnames(x))
    rowData(remains)[[.ownGeneColumn]] <- NA
    sizes <- x[["velocity_size_factor"]]
    .withUsualAssays(remains, if (is.null(sizes)) rep(1, ncol(x)) else sizes)
}

# With the same slots in all, and none that holds for one fit alone.
.readyToBind <- function(objects, fitted) {
    genes <- unique(unlist(lapply(objects[fitted], function(x) {
        rownames(.result(x))
    })))
    objects <- lapply(objects, function(x) {
        fates <- .fateColumns(x)
        x <- .withoutArrows(x)
        for (name in names(fates)) x[[name]] <- fates[[name]]
        noted <- if (.hasResult(x)) names(metadata(.result(x))[[.checksums]])
        layouts <- c(X_force = "force", X_veloviz = "VeloViz")
        gone <- .removals(layouts[names(layouts) %in% noted])
        .withResult(.withDimreds(x, gone), .remains(x, genes))
    })
    columns <- do.call(c, lapply(objects[fitted], function(x) {
        as.list(colData(x))
    }))
    isOurs <- startsWith(names(columns), "velocity_") |
        names(columns) %in% .states
    lapply(objects, function(x) {
        for (name in setdiff(names(columns)[isOurs], names(colData(x)))) {
            x[[name]] <- columns[[name]][rep(NA_integer_, ncol(x))]
        }
        x
    })
}

# Fits differ in their genes, which no altExp may. A class of our own would mend
# that too, but then no saved object could be used without this package.
setMethod("cbind", "SingleCellExperiment", function(..., deparse.level = 1) {
    objects <- unname(list(...))
    fitted <- vapply(objects, function(x) .hasResult(x) || .hasRemains(x), TRUE)
    records <- lapply(objects[fitted], function(x) metadata(.result(x)))
    isOneFit <- all(fitted) && length(records[[1]]) &&
        all(vapply(records, identical, TRUE, records[[1]]))
    if (any(fitted) && !isOneFit) objects <- .readyToBind(objects, fitted)
    plain <- getMethod("cbind", "SingleCellExperiment",
        where = asNamespace("SingleCellExperiment")
    )
    bound <- do.call(plain, c(objects, deparse.level = deparse.level))
    if (isOneFit) .withRecord(bound, records[[1]]) else bound
})
