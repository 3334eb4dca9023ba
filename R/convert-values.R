# Vectors, tables and lists as the plain parts that
# python/kappavelo/io/parts.py describes.

.packVector <- function(x) {
    if (is.numeric(x) && !is.object(x) || is.logical(x)) {
        values <- if (is.double(x)) as.vector(x) else as.integer(x)
        packed <- list(kind = typeof(x), values = values)
    } else {
        kind <- if (is.factor(x)) class(x)[1] else "character"
        text <- as.character(x)
        known <- if (is.factor(x)) levels(x) else unique(text)
        known <- known[!is.na(known)]
        packed <- list(kind = kind, values = match(text, known), levels = known)
    }
    if (length(dim(x)) > 1) packed$dim <- dim(x)
    packed
}

# `lose` is told the name of each item that has no plain form.
.pack <- function(x, lose = identity, path = NULL) {
    if (methods::is(x, "Rle")) x <- S4Vectors::decode(x)
    if (is.atomic(x) && !is.null(x) && !is.complex(x)) return(.packVector(x))
    isTable <- is.data.frame(x) || methods::is(x, "DataFrame")
    isList <- is.list(x) && !is.object(x) && (!length(x) || !is.null(names(x)))
    if (!isTable && !isList) {
        lose(paste(path, collapse = "$"))
        return(NULL)
    }
    items <- as.list(x)
    names(items) <- make.unique(as.character(names(items)))
    items <- Map(function(item, name) {
        nested <- isTable && (is.list(item) || !is.null(dim(item)))
        .pack(if (!nested) item, lose, c(path, name))
    }, items, names(items))
    packed <- list(
        kind = if (isTable) "table" else "list",
        items = Filter(Negate(is.null), items)
    )
    named <- isTable && !(is.data.frame(x) && .row_names_info(x) <= 0)
    if (named) packed$rows <- rownames(x)
    packed
}

.unpack <- function(packed) {
    if (packed$kind == "list") return(lapply(packed$items, .unpack))
    if (packed$kind == "table") {
        rows <- as.character(packed$rows)
        table <- list2DF(lapply(packed$items, .unpack), length(rows))
        if (length(rows)) rownames(table) <- make.unique(rows)
        return(table)
    }
    known <- as.character(packed$levels)
    values <- switch(packed$kind,
        logical = as.logical(packed$values),
        character = known[packed$values],
        factor = structure(packed$values, levels = known, class = "factor"),
        ordered = structure(
            packed$values, levels = known, class = c("ordered", "factor")
        ),
        packed$values
    )
    dim(values) <- packed$dim
    values
}

.unpackColumns <- function(packed) {
    lapply(packed$items, .unpack)
}
