test_that("forked workers give the same result", {
    skip_on_os("windows")
    found <- parallel::mclapply(1:2, mc.cores = 2, function(copy) {
        velocityOf(kappaVelo(counts))
    })
    expect_identical(found, rep(list(velocityOf(result)), 2))
})

test_that("Ctrl-C stops the job, and the next one runs", {
    skip_on_os("windows")
    system2("sh", c("-c", shQuote(paste("sleep 1; kill -INT", Sys.getpid()))),
        wait = FALSE
    )
    outcome <- tryCatch(
        repeat kappaVelo(counts, preset = "paper"),
        interrupt = function(cause) "stopped"
    )
    expect_identical(outcome, "stopped")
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
    expect_match(said, "lacks anndata.*pip install -r", all = FALSE)
})

test_that("no kernels are cached in the R library", {
    files <- list.files(system.file(package = "kappaVelo"), recursive = TRUE)
    expect_false(any(grepl("[.]nb[ci]$", files)))
})
