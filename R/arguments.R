# The ways in which users name columns, embeddings, cells and genes.

.givenPrefix <- "velocity_given_"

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
    known <- .dimredNames(x)
    if (is.numeric(dimred)) dimred <- known[dimred]
    alike <- known[tolower(known) %in% tolower(dimred)]
    if (length(alike) == 1) dimred <- alike
    .checkName(dimred, known, "reducedDim")
    dimred
}

.isName <- function(x) {
    is.character(x) && length(x) == 1 && !inherits(x, "AsIs")
}

# A vector, one in I(), or a table of one column; matched by any cell names.
.perCell <- function(values, x, what) {
    isTable <- is.data.frame(values) || is(values, "DataFrame")
    if (isTable && ncol(values) == 1) {
        values <- structure(values[[1]], names = rownames(values))
    }
    if (is(values, "Rle")) values <- S4Vectors::decode(values)
    oldClass(values) <- setdiff(oldClass(values), "AsIs")
    if (!is.atomic(values) || length(values) != ncol(x)) {
        .refuse(
            "`", what, "` must name a column of the cells' annotation, or ",
            "hold a value for each of the ", ncol(x), " cells."
        )
    }
    at <- match(colnames(x), names(values))
    isNamed <- length(at) && !anyNA(at) && !anyDuplicated(at)
    unname(if (isNamed) values[at] else values)
}

# Each of `...` is a column's name, or its values, which then become a column.
# Gives the experiment `x`, and the columns' names.
.withColumns <- function(x, ...) {
    given <- Filter(Negate(is.null), list(...))
    for (what in names(given)) {
        if (!.isName(given[[what]])) {
            x[[paste0(.givenPrefix, what)]] <- .perCell(given[[what]], x, what)
            given[[what]] <- paste0(.givenPrefix, what)
        }
        .checkName(given[[what]], names(colData(x)), "colData column")
    }
    c(list(x = x), given)
}

# The column of rowData that names most of the `genes` that its rows lack.
.symbolColumn <- function(table, genes) {
    unknown <- if (is.character(genes)) setdiff(genes, rownames(table))
    table <- as.list(table)
    table <- table[grepl("symbol|name", names(table), ignore.case = TRUE)]
    found <- vapply(Filter(is.atomic, table), function(symbols) {
        sum(unknown %in% symbols)
    }, 0L)
    if (any(found > 0)) names(which.max(found))
}

.geneMask <- function(chosen, x, what) {
    if (is.null(chosen)) return()
    if (is.factor(chosen)) chosen <- as.character(chosen)
    column <- .symbolColumn(.geneTable(x), chosen)
    if (is.null(column)) return(.mask(chosen, rownames(x), nrow(x), what))
    symbols <- .geneTable(x)[[column]]
    others <- setdiff(chosen, symbols)
    symbols %in% chosen | .mask(others, rownames(x), nrow(x), what)
}

# `x` with its genes, and its result's, named by a column of rowData. Without a
# `column`, only if that is how some of the `genes` are named.
.bySymbol <- function(x, column = NULL, genes = NULL) {
    force(x) # S4 dispatch would reword an error in the argument.
    if (is.null(column) && !is.character(genes)) return(x)
    .checkName(column, names(.geneTable(x)), "rowData column")
    result <- if (.hasResult(x)) .result(x)
    # The rows of `x` may have been renamed or dropped since the fit.
    tables <- lapply(Filter(Negate(is.null), list(x, result)), .geneTable)
    column <- c(column, unlist(lapply(tables, .symbolColumn, genes)))[1]
    if (is.null(column)) return(x)
    tables <- Filter(function(table) column %in% names(table), tables)
    known <- unlist(lapply(tables, rownames))
    symbols <- unlist(lapply(tables, function(table) {
        as.character(table[[column]])
    }))
    renamed <- function(rows) {
        found <- symbols[match(rows, known)]
        changes <- !is.na(found) & nzchar(found) & !rows %in% genes
        make.unique(replace(as.character(rows), changes, found[changes]))
    }
    if (!is.null(result)) {
        rownames(result) <- renamed(rownames(result))
        rownames(metadata(result)$kappavelo$left_out) <-
            renamed(rownames(metadata(result)$kappavelo$left_out))
        x <- .withResult(x, result)
    }
    if (!is.null(rownames(x))) rownames(x) <- renamed(rownames(x))
    x
}

.mask <- function(chosen, names, size, what) {
    if (is.factor(chosen)) chosen <- as.character(chosen)
    known <- if (is.character(chosen)) names else c(-seq_len(size), 0:size)
    wrongMask <- is.logical(chosen) && length(chosen) != size
    if (wrongMask || !all(chosen %in% known)) {
        .refuse(
            "`", what, "` must hold names, positions or a logical vector of ",
            "length ", size, ", and these are none: ",
            .quoted(utils::head(setdiff(chosen, known))), "."
        )
    }
    if (is.character(chosen)) return(names %in% chosen)
    seq_len(size) %in% seq_len(size)[chosen]
}

# As a mask, since Python sees no names of cells.
.root <- function(root, sce, clusters) {
    labels <- if (!is.null(clusters)) sce[[clusters]]
    couldBeCells <- if (is.numeric(root)) all(root %in% seq_len(ncol(sce))) else
        all(root %in% colnames(sce))
    if (is.logical(root) || !all(root %in% labels)) {
        isName <- is.character(root) && length(root) == 1
        if (!is.null(labels) && isName && !couldBeCells) {
            .refuse(
                "Unknown cluster '", root, "'. The clusters are ",
                .quoted(sort(unique(labels))), "."
            )
        }
        return(.mask(root, colnames(sce), ncol(sce), "root"))
    }
    isNumbered <- is.numeric(root) && is.numeric(labels) && length(root) == 1
    if (couldBeCells && !isNumbered) {
        .refuse(
            "The root ", .quoted(root), " could mean clusters or cells. Give ",
            "a logical vector, such as x$", clusters, " == \"", root[1], "\"."
        )
    }
    labels %in% root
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
