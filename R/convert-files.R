# Reading and writing .rds files.

# R warns of text that the locale cannot show, and that is no damage.
.readObject <- function(path) {
    tryCatch(suppressWarnings(readRDS(path)), error = function(cause) {
        .refuse(
            "It is truncated, damaged or no .rds file (",
            conditionMessage(cause), ")."
        )
    })
}

.writeObject <- function(x, path) {
    saveRDS(x, path, compress = FALSE)
}
