test_that("forked workers give the same result", {
    skip_on_os("windows")
    found <- parallel::mclapply(1:2, mc.cores = 2, function(copy) {
        velocityOf(kappaVelo(counts))
    })
    expect_identical(found, rep(list(velocityOf(result)), 2))
})

test_that("Ctrl-C stops a job that would not end, and the next one runs", {
    skip_on_os("windows")
    python <- reticulate::py_run_string("
import os, signal, time
from kappavelo.rbridge import tasks
from kappavelo.runtime.threads import in_threads
outcome = 'running'
def endless():
    global outcome
    os.kill(os.getpid(), signal.SIGINT)
    try:
        in_threads(time.sleep, [0.05] * 4000)
        outcome = 'ran to its end'
    except BaseException:
        outcome = 'stopped'
        raise
tasks.endless = endless
")
    seen <- tryCatch(
        kappaVelo:::.python("endless"),
        interrupt = function(cause) "interrupt"
    )
    expect_identical(c(seen, python$outcome), c("interrupt", "stopped"))
    expect_identical(velocityOf(kappaVelo(counts)), velocityOf(result))
})

test_that("a missing Python gives the command that mends it", {
    skip_on_os("windows")
    said <- rscript(
        "kappaVelo::simulateVelocity()", "RETICULATE_PYTHON=/no/such/python"
    )
    expect_match(said, "installVelocityPython()", fixed = TRUE, all = FALSE)
})

test_that("a Python without the packages gives the command that mends it", {
    skip_on_os("windows")
    bare <- tempfile()
    system2(reticulate::py_exe(), c("-m", "venv", "--without-pip", bare))
    said <- rscript(
        "kappaVelo::simulateVelocity()",
        c(paste0("RETICULATE_PYTHON=", bare, "/bin/python"), "PYTHONPATH=")
    )
    expect_match(said, "lacks .*anndata.*pip install -r", all = FALSE)
})

test_that("Python starts after R has drawn something", {
    said <- rscript(paste(
        "png(tempfile()); plot(1);",
        "cat(ncol(kappaVelo::simulateVelocity(n.cells = 41)), 'cells')"
    ))
    expect_match(said, "41 cells", all = FALSE)
})

test_that("no kernels are cached in the R library", {
    files <- list.files(system.file(package = "kappaVelo"), recursive = TRUE)
    expect_false(any(grepl("[.]nb[ci]$", files)))
})

test_that("what Python prints or warns of arrives as a message", {
    script <- tempfile(fileext = ".py")
    writeLines(c(
        "import warnings",
        "from kappavelo.rbridge import tasks",
        "tasks.noisy = lambda: print('printed') or warnings.warn('warned')"
    ), script)
    said <- rscript(paste0(
        "invisible(kappaVelo:::.core());",
        "reticulate::py_run_file('", script, "');",
        "say <- function(m) cat('heard', grepl('printed|warned', m), '\\n');",
        "x <- withCallingHandlers(kappaVelo:::.python('noisy'), message = say)"
    ), "RETICULATE_REMAP_OUTPUT_STREAMS=1")
    expect_length(grep("heard TRUE", said), 2)
    expect_null(attr(said, "status"))
})

test_that("Python cannot change R's vectors", {
    reticulate::py_run_string("
from kappavelo.rbridge import tasks
tasks.overwrite = lambda x: x.fill(0)
")
    values <- c(1, 2)
    expect_error(
        kappaVelo:::.python("overwrite", list(x = values)), "read-only"
    )
    expect_identical(values, c(1, 2))
})

test_that("an installation runs without R's libraries, and fails cleanly", {
    skip_on_os("windows")
    dir.create(home <- tempfile())
    writeLines(c(
        "#!/bin/sh",
        "case $LD_LIBRARY_PATH in /usr/lib*|*:/usr/lib*) exit 1;; esac",
        "[ $1 = -V ] && echo Python 3.14.0 && exit",
        "mkdir -p $3/bin && printf '#!/bin/sh\\nexit 1' >$3/bin/python",
        "chmod +x $3/bin/python"
    ), python <- file.path(home, "python"))
    Sys.chmod(python, "755")
    dir.create(venv <- file.path(home, "R/kappaVelo/venv"), recursive = TRUE)
    file.create(file.path(venv, "earlier"))
    said <- rscript(
        sprintf("kappaVelo::installVelocityPython('%s')", python),
        paste0("R_USER_DATA_DIR=", home)
    )
    expect_match(said, "This failed: .* pip install", all = FALSE)
    left <- list.files(dirname(venv), recursive = TRUE)
    expect_identical(left, "venv/earlier")
})

test_that("two cores are taken unless more are asked for", {
    reticulate::py_run_string("
from kappavelo.rbridge import tasks
from kappavelo.runtime import threads
tasks.cores = threads._n_threads.get
")
    expect_identical(kappaVelo:::.python("cores"), 2L)
    before <- options(mc.cores = 5)
    on.exit(options(before))
    expect_identical(kappaVelo:::.python("cores"), 5L)
})

test_that("the pins for basilisk meet the requirements", {
    listed <- function(sign, ...) {
        lines <- readLines(system.file(..., package = "kappaVelo"))
        do.call(rbind, strsplit(sort(lines), sign))
    }
    pins <- listed("==", "python-pins.txt")
    floors <- listed(">=", "python", "requirements.txt")
    expect_identical(pins[, 1], floors[, 1])
    expect_true(all(numeric_version(pins[, 2]) >= floors[, 2]))
})

test_that("basilisk's second R gives values, messages and errors", {
    skip_on_os("windows")
    # A stand-in, since the real one would download and compile a Python.
    dir.create(file.path(home <- tempfile(), "basilisk/R"), recursive = TRUE)
    source <- file.path(home, "basilisk")
    about <- c("Package: basilisk", "Version: 1.22.0")
    writeLines(about, file.path(source, "DESCRIPTION"))
    writeLines("exportPattern('^[Bb]')", file.path(source, "NAMESPACE"))
    writeLines(sprintf("
        BasiliskEnvironment <- function(envname, pkgname, packages) packages
        worker <- new.env()
        basiliskStart <- function(env) {
            stopifnot('python=3.14' %%in%% env)
            if (is.null(worker$r)) worker$r <- parallel::makePSOCKcluster(1)
            parallel::clusterCall(worker$r, reticulate::use_python, '%s')
            worker$r
        }
        basiliskRun <- function(proc, fun, ...) {
            parallel::clusterCall(proc, fun, ...)[[1]]
        }
        basiliskStop <- invisible
    ", reticulate::py_exe()), file.path(source, "R/basilisk.R"))
    dir.create(own <- file.path(home, "library"))
    utils::install.packages(source, own, NULL, type = "source", quiet = TRUE)
    said <- rscript(paste0(
        ".libPaths(c('", own, "', .libPaths()));",
        "Sys.unsetenv('RETICULATE_PYTHON'); library(kappaVelo);",
        "x <- simulateVelocity('resting', n.cells = 300, n.genes = 100);",
        "x <- kappaVelo(x); cat(reticulate::py_available(), ncol(x), '');",
        "tryCatch(ecoVelo(x, k = 1), error = function(e) cat(class(e)[1]))"
    ), paste0("R_USER_DATA_DIR=", home))
    expect_match(said, "too weak", all = FALSE)
    expect_match(said, "FALSE 300 kappaVeloInputError", all = FALSE)
})

test_that("layers in single precision behave as any matrix of doubles", {
    sce <- suppressMessages(kappaVelo(simulateVelocity(
        n.cells = 200, n.genes = 61
    )))
    held <- function() assay(altExp(sce), "Ms", withDimnames = FALSE)
    expect_identical(.encode(held())$type, "single")
    plain <- unserialize(serialize(held(), NULL))
    expect_identical(.encode(plain)$type, "double")
    expect_identical(held()[c(3, 1), 200:199], plain[c(3, 1), 200:199])
    expect_identical(sum(held()), sum(plain))

    changed <- held()
    changed[2, 2] <- pi
    expect_identical(changed[2, 2], pi)
    expect_identical(held()[2, 2], plain[2, 2])
    expect_identical(crossprod(held()), crossprod(plain))
    expect_identical(held(), plain)
})
