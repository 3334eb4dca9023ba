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

.writeObject <- function(x, path) {
    saveRDS(x, path, compress = FALSE)
}
