# The parts of a SingleCellExperiment, by its slots. Its own accessors update
# and check the whole object at each call, down to every entry of every sparse
# assay, which takes longer than our work.

.altExpNames <- function(x) {
    as.character(names(x@int_colData$altExps))
}

.dimreds <- function(x) {
    as.list(x@int_colData$reducedDims)
}

.dimredNames <- function(x) {
    as.character(names(x@int_colData$reducedDims))
}

.graphs <- function(x) {
    lapply(as.list(x@int_colData$colPairs), methods::slot, "hits")
}

# Each of the `changes` adds or replaces the one of its name; NULL removes it.
.withInternals <- function(x, kind, changes) {
    table <- x@int_colData[[kind]]
    matters <- names(changes) %in% names(table) | !vapply(changes, is.null, NA)
    for (name in names(changes)[matters]) table[[name]] <- changes[[name]]
    x@int_colData[[kind]] <- table
    x
}

.withDimreds <- function(x, changes) {
    .withInternals(x, "reducedDims", changes)
}

# Their edges are sorted, as colPair<- would have them.
.withGraphs <- function(x, changes) {
    .withInternals(x, "colPairs", lapply(changes, function(hits) {
        if (!is.null(hits)) methods::new("DualSubset", hits = hits)
    }))
}

.removals <- function(names) {
    structure(vector("list", length(names)), names = names)
}
