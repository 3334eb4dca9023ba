# A SingleCellExperiment as parts, and back.

# For each layer, the assay that it comes from.
.assayMap <- function(x) {
    known <- as.character(SummarizedExperiment::assayNames(x))
    names(known) <- known
    # fishpond::loadFry() calls its spliced counts "counts".
    if (all(c("counts", "unspliced") %in% known) && !"spliced" %in% known) {
        known["spliced"] <- "counts"
    }
    known[nzchar(known)]
}

# A gene without a symbol is often named NA, which rowData() refuses.
.geneTable <- function(x) {
    if (anyNA(rownames(x))) rownames(x)[is.na(rownames(x))] <- "NA"
    SummarizedExperiment::rowData(x)
}

.packParts <- function(x, assays = .assayMap(x),
                       obs = SummarizedExperiment::colData(x),
                       var = .geneTable(x),
                       dimreds = .dimreds(x), graphs = .graphs(x),
                       uns = S4Vectors::metadata(x)) {
    lost <- new.env()
    lose <- function(name) assign(name, TRUE, lost)
    parts <- list(
        shape = rev(dim(x)),
        layers = lapply(as.list(assays), function(name) {
            .packMatrix(
                SummarizedExperiment::assay(x, name, withDimnames = FALSE)
            )
        }),
        obs = .pack(obs, lose, "colData"),
        var = .pack(var, lose, "rowData"),
        obsm = lapply(dimreds, function(places) {
            .packMatrix(as.matrix(places))
        }),
        fates = as.character(colnames(dimreds[[.fates]])),
        obsp = lapply(graphs, .packGraph),
        uns = .pack(uns, lose, "metadata")
    )
    if (is.null(parts$uns)) parts$uns <- .pack(list())
    c(parts, list(lost = ls(lost)))
}

.packExperiment <- function(x) {
    given <- .asExperiment(x)
    x <- .withCountAssays(given)
    var <- .geneTable(x)
    ranges <- SummarizedExperiment::rowRanges(x)
    kept <- SummarizedExperiment::assayNames(x)
    others <- setdiff(.altExpNames(given), kept)
    lost <- c(
        attr(given, "lost"),
        sprintf("assay %s", setdiff(.assayMap(given), kept)),
        sprintf("altExp %s", others),
        sprintf("rowPair %s", SingleCellExperiment::rowPairNames(given))
    )
    if (methods::is(ranges, "GRanges")) {
        where <- as.data.frame(unname(ranges))[seq_len(5)]
        var[setdiff(names(where), names(var))] <-
            where[setdiff(names(where), names(var))]
    } else if (any(lengths(ranges) > 0)) {
        lost <- c(lost, "rowRanges")
    }
    parts <- .packParts(x, var = var)
    if (length(parts$layers) < length(SummarizedExperiment::assays(x))) {
        lost <- c(lost, "assays without a name")
    }
    parts$lost <- c(parts$lost, lost)
    parts
}

.unpackDimreds <- function(parts) {
    dimreds <- parts$obsm
    if (length(parts$fates) && .fates %in% names(dimreds)) {
        colnames(dimreds[[.fates]]) <- as.character(parts$fates)
    }
    dimreds
}

# `genes` are columns to put before the rowData.
.unpackExperiment <- function(parts, genes = NULL) {
    loadNamespace("SingleCellExperiment")
    table <- function(packed, first = NULL) {
        rows <- as.character(packed$rows)
        columns <- c(list(), as.list(first), .unpackColumns(packed))
        names(columns) <- as.character(names(columns))
        methods::new("DFrame",
            listData = columns, rownames = rows, nrows = length(rows)
        )
    }
    x <- SingleCellExperiment::SingleCellExperiment(
        colData = table(parts$obs), rowData = table(parts$var, genes),
        metadata = .unpack(parts$uns)
    )
    x <- .withDimreds(x, .unpackDimreds(parts))
    x <- .withGraphs(x, lapply(parts$obsp, .unpackGraph))
    if (length(parts$layers)) {
        x@assays <- SummarizedExperiment::Assays(parts$layers)
    }
    x
}
