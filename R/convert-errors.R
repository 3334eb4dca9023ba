# Errors. Python's rpy2 route sources the convert-*.R files alone, so they name
# every package that they use, and call no other file.

.refuse <- function(...) {
    stop(errorCondition(paste0(...), class = "kappaVeloInputError"))
}

.quoted <- function(names) {
    if (length(names)) paste0("'", names, "'", collapse = ", ") else "none"
}

.attempt <- function(action, ...) {
    tryCatch(suppressPackageStartupMessages(action(...)), error = identity)
}
