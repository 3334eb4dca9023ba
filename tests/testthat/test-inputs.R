spliced <- assay(counts, "spliced")
unspliced <- assay(counts, "unspliced")

test_that("a lineage that is no list of pairs is refused", {
    stages <- levels(counts$clusters)[1:4]
    sides <- list(from = stages[1:2], to = stages[3:4])
    for (lineage in list(stages, matrix(stages, 1), list(stages), sides)) {
        expect_error(
            kappaVelo(counts, clusters = "clusters", lineage = lineage),
            "a parent and a child", class = "kappaVeloInputError"
        )
    }
})

test_that("numbered clusters are clusters, and a root is never guessed", {
    counts$number <- c(1, 10, 3:8)[counts$clusters]
    expected <- kappaVelo(counts,
        clusters = "clusters", root = "stage 1",
        lineage = levels(counts$clusters)[c(2, 3)]
    )
    found <- kappaVelo(counts,
        clusters = "number", root = 1, lineage = data.frame(10, 3)
    )
    expect_identical(velocityOf(found), velocityOf(expected))
    expect_identical(rownames(velocityDirection(found)$by_cluster)[1], "1")
    plot <- plotVelocityStream(found, colour_by = "number")
    expect_s3_class(plot$data$colour, "factor")

    counts$number <- factor(counts$number)
    expect_error(kappaVelo(counts, clusters = "number", root = 1), "could mean")
    colnames(counts) <- seq_len(ncol(counts))
    expect_error(
        kappaVelo(counts, clusters = "number", root = "1"), "could mean"
    )
})

test_that("Seurat's filtered assays cost no genes", {
    skip_if_not_installed("SeuratObject")
    seurat <- SeuratObject::CreateSeuratObject(spliced + unspliced)
    seurat[["integrated"]] <- SeuratObject::CreateAssayObject(
        data = spliced[1:20, ]
    )
    SeuratObject::DefaultAssay(seurat) <- "integrated"
    expect_message(
        seurat <- attachVelocityCounts(seurat, counts), "200 of 200 genes"
    )
    seurat[["ambiguous"]] <- SeuratObject::CreateAssayObject(spliced[5:1, ])
    found <- altExp(kappaVelo:::.asExperiment(kappaVelo(seurat)), "velocity")
    expect_identical(rownames(found), rownames(altExp(result)))
    times <- 1 + rownames(found) %in% rownames(spliced)[1:5]
    expect_equal(assay(found, "spliced"), spliced[rownames(found), ] * times)
})

test_that("matrices with different genes are matched, as dropEst's", {
    found <- kappaVelo(list(
        exon = spliced, intron = unspliced[200:11, 500:1],
        spanning = unspliced[1:10, ]
    ))
    expect_identical(velocityOf(found), velocityOf(result))
    expect_error(
        kappaVelo(list(spliced = spliced, unspliced = matrix(1, 3, 3))),
        "share no names"
    )
})

test_that("genes may be named NA", {
    rownames(counts)[1:3] <- NA
    found <- kappaVelo(counts, clusters = "clusters")
    expect_identical(rownames(found), rownames(counts))
    expect_identical(unname(velocityOf(found)), unname(velocityOf(result)))
    expect_message(attachVelocityCounts(counts, counts), "500 of 500 cells")
})

test_that("several .rds files are joined, and a table picks the cells", {
    paths <- file.path(tempdir(), c("early.rds", "late.rds"))
    saveRDS(counts[, 1:200], paths[1])
    saveRDS(counts[200:1, 201:500], paths[2])
    joined <- readVelocity(paths)
    expect_identical(c(table(joined$sample)), c(early = 200L, late = 300L))
    expect_identical(assay(joined, "spliced"), spliced)
    found <- suppressMessages(attachVelocityCounts(counts, as.list(paths)))
    expect_identical(assay(found, "unspliced"), unspliced)

    places <- reducedDim(counts, "UMAP")[400:1, ]
    cells <- data.frame(UMAP_1 = places[, 1], UMAP_2 = places[, 2], type = "β")
    file <- tempfile(fileext = ".csv")
    write.csv2(cells, file, fileEncoding = "UTF-8")
    found <- suppressMessages(readVelocity(paths, annotation = file))
    expect_identical(assay(found, "spliced"), spliced[, 400:1])
    expect_equal(unname(reducedDim(found, "UMAP")), unname(places))
    expect_identical(levels(found$type), "β")
})

test_that("an .rds with text that the locale lacks is read", {
    skip_on_os("windows")
    counts$type <- "β cell"
    Encoding(counts$type) <- "unknown"
    saveRDS(counts, path <- tempfile(fileext = ".rds"))
    code <- "x <- kappaVelo::readVelocity('%s'); cat(nchar(x$type[1], 'bytes'))"
    expect_identical(tail(rscript(sprintf(code, path), "LC_ALL=C"), 1), "7")
})

test_that("a sparse class from outside Matrix is never made dense", {
    where <- new.env()
    methods::setClass("Packed", slots = c(inner = "ANY"), where = where)
    methods::setAs("Packed", "dgCMatrix", function(from) from@inner,
        where = where
    )
    packed <- methods::new("Packed", inner = spliced)
    expect_identical(kappaVelo:::.packMatrix(packed), spliced)
})

test_that("empty droplets get no arrow, and say so", {
    set.seed(1)
    raw <- lapply(list(spliced = spliced, unspliced = unspliced), function(x) {
        soup <- stats::rpois(200 * 2000, Matrix::rowMeans(x) / 80)
        cbind(x, matrix(soup, 200, dimnames = list(NULL, seq_len(2000))))
    })
    expect_message(found <- kappaVelo(raw), "2,000 of 2,500 barcodes are empty")
    expect_identical(unname(found$velocity_defined), seq_len(2500) <= 500)
    expect_true(velocityDirection(found)$supported)
    expect_s3_class(plotVelocityStream(found), "ggplot")
})

test_that("a report replaces no other page unless told to", {
    writeLines("mine", page <- tempfile(fileext = ".html"))
    expect_error(velocityReport(result, page), "overwrite")
    expect_identical(readLines(page), "mine")
    velocityReport(result, page, overwrite = TRUE)
    expect_gt(file.size(page), 1e4)
})
