# Where a velocity result lies in the user's object.

.resultName <- "velocity"
.countPCs <- "kappavelo_pcs"
.checksums <- "kappavelo_checksums"
.fates <- "fate_probabilities"
.states <- c("initial_state", "terminal_state")
# These graphs are the user's to see; the others stay with the altExp.
.sharedGraphs <- c("velocity_transitions", "veloviz_graph")
# scater and Seurat expect these of every altExp.
.usualAssays <- c("counts", "logcounts")

# The altExp, or NULL.
.result <- function(x) {
    force(x) # S4 dispatch would reword an error in the argument.
    stored <- SingleCellExperiment::int_colData(x)$altExps[[.resultName]]
    if (is.null(stored)) return()
    result <- stored@se
    cells <- rownames(x@colData)
    if (!identical(rownames(result@colData), cells)) colnames(result) <- cells
    result
}

.hasResult <- function(x) {
    result <- .result(x)
    !is.null(result) && !is.null(S4Vectors::metadata(result)$kappavelo)
}

# Other tools name their fates as we do, so the record decides.
.hasFates <- function(x) {
    .hasResult(x) &&
        !is.null(S4Vectors::metadata(.result(x))$kappavelo[["fates"]])
}

.packResult <- function(x, graphs = TRUE) {
    result <- .result(x)
    own <- S4Vectors::metadata(x)
    uns <- S4Vectors::metadata(result)
    colours <- grep("_colors$", names(own), value = TRUE)
    uns[colours] <- own[colours]
    pairs <- if (graphs) c(.graphs(x), .graphs(result))
    assays <- .assayMap(result)
    components <- as.list(SummarizedExperiment::colData(result))
    components <- components[names(components) == .countPCs]
    .packParts(result, assays[!assays %in% .usualAssays],
        obs = SummarizedExperiment::colData(x),
        dimreds = c(.dimreds(x), .dimreds(result), components),
        graphs = pairs[!duplicated(names(pairs), fromLast = TRUE)],
        uns = uns
    )
}

.packSaved <- function(x) {
    x <- .asExperiment(x)
    if (!.hasResult(x)) return(.packExperiment(x))
    parts <- .packResult(x)
    if (nrow(x) > nrow(.result(x))) {
        parts$lost <- c(parts$lost, "all but the velocity result")
    }
    parts
}

# Embeddings, arrows and graphs join the user's own.
.storeAdded <- function(x, parts) {
    added <- .unpackDimreds(parts)
    added[[.countPCs]] <- NULL
    shared <- parts$obsp[names(parts$obsp) %in% .sharedGraphs]
    .withGraphs(.withDimreds(x, added), lapply(shared, .unpackGraph))
}

# As altExp<- would, but without its checks of the result's every entry.
.withResult <- function(x, result) {
    place <- methods::new("SummarizedExperimentByColumn")
    place@se <- result
    x@int_colData$altExps[[.resultName]] <- place
    x
}

.withRecord <- function(x, record) {
    result <- .result(x)
    S4Vectors::metadata(result) <- record
    .withResult(x, result)
}

.storeResult <- function(x, parts, genes = NULL) {
    x <- .storeAdded(x, parts)
    cells <- SummarizedExperiment::colData(x)
    columns <- .unpackColumns(parts$obs)
    cells[names(columns)] <- columns
    x@colData <- cells
    parts$obs$items <- list()
    components <- parts$obsm[[.countPCs]]
    parts$obsm <- list()
    parts$obsp <- parts$obsp[!names(parts$obsp) %in% .sharedGraphs]
    if (!is.null(colnames(x))) parts$obs$rows <- colnames(x)
    result <- .unpackExperiment(parts, genes)
    if (is.null(colnames(x))) colnames(result) <- NULL
    # As a reducedDim, they would hide the UMAP from Seurat after as.Seurat().
    result@colData[[.countPCs]] <- components
    .withResult(x, .withUsualAssays(result, cells[["velocity_size_factor"]]))
}

# The counts are empty, or scuttle's QC would add them to each cell's total.
.withUsualAssays <- function(result, sizes) {
    assays <- SummarizedExperiment::assays(result, withDimnames = FALSE)
    if (is.null(assays[["spliced"]]) || is.null(sizes)) return(result)
    logged <- .asSparse(assays[["spliced"]])
    scale <- ifelse(!is.na(sizes) & sizes > 0, 1 / sizes, 0)
    logged@x <- log(logged@x * rep.int(scale, diff(logged@p)) + 1) / log(2)
    assays[.usualAssays] <- list(.zeros(dim(result)), logged)
    SummarizedExperiment::assays(result, withDimnames = FALSE) <- assays
    result
}

# A result alone, laid out as if kappaVelo() had been run on its counts.
.unpackSaved <- function(parts) {
    counts <- parts
    counts$layers <- parts$layers[names(parts$layers) %in% .countNames]
    counts$obs$items <- counts$var$items <- counts$obsm <- counts$obsp <- list()
    counts$uns <- .pack(list())
    .storeResult(.unpackExperiment(counts), parts)
}
