# Reading and writing .rds files.

.readObject <- function(path) {
    tryCatch(readRDS(path), condition = function(cause) {
        .refuse(
            "It is truncated, damaged or no .rds file (",
            conditionMessage(cause), ")."
        )
    })
}

.writeObject <- function(x, path) {
    saveRDS(x, path, compress = FALSE)
}

.isWrittenResult <- function(path) {
    x <- .attempt(.readObject, path)
    isS4(x) && isTRUE(attr(x, "metadata")$kappavelo_written)
}
