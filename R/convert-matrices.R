# Matrices and graphs of any class, as the dense and sparse ones that travel.

.asSparse <- function(x) {
    x <- methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix")
    methods::as(x, "dMatrix")
}

.zeros <- function(dims, dimnames = list(NULL, NULL)) {
    Matrix::sparseMatrix(integer(), integer(),
        x = double(), dims = dims, dimnames = dimnames
    )
}

# Slot by slot, since new() would check every entry again.
.fromSlots <- function(dims, x, i, p) {
    sparse <- .zeros(as.integer(dims))
    sparse@x <- x
    sparse@i <- i
    sparse@p <- p
    sparse
}

# File-backed matrices are read a block of cells at a time, never whole.
.readInBlocks <- function(x) {
    cells <- seq_len(ncol(x))
    groups <- split(cells, (cells - 1L) %/% max(1L, 2e7 %/% nrow(x)))
    blocks <- lapply(unname(groups), function(group) {
        .asSparse(methods::as(x[, group, drop = FALSE], "sparseMatrix"))
    })
    gather <- function(part) unlist(lapply(blocks, part), use.names = FALSE)
    methods::new("dgCMatrix",
        Dim = dim(x),
        i = gather(function(block) block@i),
        x = gather(function(block) block@x),
        p = c(0L, cumsum(gather(function(block) diff(block@p))))
    )
}

.packMatrix <- function(x) {
    if (methods::is(x, "sparseMatrix")) return(.asSparse(x))
    if (methods::is(x, "DelayedArray")) return(.readInBlocks(x))
    # SparseArray and BPCells are no Matrix, but know how to become one.
    if (isS4(x) && !methods::is(x, "Matrix") &&
        methods::canCoerce(x, "dgCMatrix")) {
        return(methods::as(x, "dgCMatrix"))
    }
    x <- as.matrix(x)
    if (!is.numeric(x) && !is.logical(x)) {
        .refuse("A matrix holds ", typeof(x), " values. Give numbers.")
    }
    if (is.logical(x) || is.integer(x) && anyNA(x)) storage.mode(x) <- "double"
    x
}

# In the order of `genes` and `cells`, with zeros for those that it lacks.
.laidOut <- function(x, genes, cells) {
    if (identical(unname(dimnames(x)), list(genes, cells))) return(x)
    if (anyDuplicated(rownames(x)) || anyDuplicated(colnames(x))) {
        .refuse("The matrices differ, and names repeat within one of them.")
    }
    picker <- function(own, all) {
        at <- match(own, all)
        Matrix::sparseMatrix(at[!is.na(at)], which(!is.na(at)), x = 1,
            dims = c(length(all), length(own))
        )
    }
    laid <- picker(rownames(x), genes) %*% .asSparse(.packMatrix(x)) %*%
        Matrix::t(picker(colnames(x), cells))
    dimnames(laid) <- list(genes, cells)
    laid
}

# Graphs travel with a column for each source cell.
.packGraph <- function(pairs) {
    values <- S4Vectors::mcols(pairs)
    Matrix::sparseMatrix(
        i = S4Vectors::to(pairs), j = S4Vectors::from(pairs),
        x = if (length(values)) as.double(values[[1]]) else 1,
        dims = rep(S4Vectors::nnode(pairs), 2)
    )
}

.unpackGraph <- function(graph) {
    S4Vectors::SelfHits(
        rep.int(seq_len(ncol(graph)), diff(graph@p)), graph@i + 1L,
        nnode = ncol(graph), x = graph@x
    )
}
