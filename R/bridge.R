# Calls into Python. python/kappavelo/rbridge/jobs.py is the other side, and
# says why vectors travel by address.

.encode <- function(x) {
    if (is(x, "dgCMatrix")) {
        slots <- .encode(list(x = x@x, i = x@i, p = x@p))
        return(c(list(.sparse = as.list(x@Dim)), slots))
    }
    if (is.character(x)) return(as.list(enc2utf8(unname(x))))
    if (!is.list(x)) {
        found <- .Call(C_vector_address, x)
        return(list(
            .address = structure(found$address, owner = found$owner),
            type = found$type,
            dim = as.list(if (is.null(dim(x))) length(x) else dim(x))
        ))
    }
    encoded <- lapply(x, .encode)
    if (is.character(x[["kind"]])) encoded$kind <- x$kind
    encoded
}

.decode <- function(x, fill) {
    if (!is.list(x)) return(x)
    if (!is.null(x[[".array"]])) {
        values <- .Call(C_blank_vector, x$type, prod(x$dim))
        fill(x$.array, .Call(C_vector_address, values)$address)
        if (length(x$dim) > 1) dim(values) <- x$dim
        return(values)
    }
    x <- lapply(x, .decode, fill)
    if (is.null(x[[".sparse"]])) return(x)
    .fromSlots(x$.sparse, x$x, x$i, x$p)
}

.runJob <- function(core, task, inputs) {
    bars <- interactive() && !isTRUE(getOption("knitr.in.progress"))
    encoded <- .encode(inputs) # It keeps alive what Python reads.
    job <- core$Job(task, encoded, bars)
    # Before the job starts: older reticulate crashes if Ctrl-C falls in a `$`.
    poll <- job$poll
    fill <- job$fill
    finish <- job$stop
    on.exit(finish())
    repeat {
        state <- poll(0.1)
        for (event in state$events) {
            message(event[2], appendLF = event[1] != "bar")
        }
        if (state$done) break
        Sys.sleep(0) # Lets R notice Ctrl-C.
    }
    if (!is.null(state$error)) {
        stop(errorCondition(state$error, class = state$class))
    }
    .decode(state$value, fill)
}

# Options that are NULL stay behind, so that the defaults are Python's alone.
# But for the cores: Bioconductor asks that no more than two be taken unasked.
.python <- function(task, objects = list(), ...) {
    options <- Filter(Negate(is.null), list(...))
    options$n_threads <- c(options$n_threads, getOption("mc.cores", 2))[1]
    options <- .pack(options, function(name) {
        .refuse("`", name, "` must be a plain vector.")
    })
    inputs <- c(objects, list(options = options))
    process <- .startBasilisk()
    if (is.null(process)) return(.runJob(.core(), task, inputs))
    on.exit(basilisk::basiliskStop(process))
    .runInBasilisk(process, task, inputs)
}
