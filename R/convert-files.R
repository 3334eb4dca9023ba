# Reading and writing .rds files.

# R warns of damage, but also of text that the locale cannot show.
.readObject <- function(path) {
    passOver <- function(cause) {
        aboutText <- grepl("UTF-8|native encoding", conditionMessage(cause))
        if (aboutText) invokeRestart("muffleWarning")
    }
    tryCatch(withCallingHandlers(readRDS(path), warning = passOver),
        condition = function(cause) {
            .refuse(
                "It is truncated, damaged or no .rds file (",
                conditionMessage(cause), ")."
            )
        }
    )
}

# As saveRDS() without compression, but in the machine's own byte order, which
# readRDS() takes too. Turning each number round would double the time.
.writeObject <- function(x, path) {
    connection <- file(path, "wb")
    tryCatch(serialize(x, connection, xdr = FALSE), finally = {
        if (isTRUE(close(connection) != 0)) .refuse("The disk is full.")
    })
}
