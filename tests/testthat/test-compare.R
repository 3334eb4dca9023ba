slowed <- simulateVelocityExperiment(n.cells = 300, n.genes = 300, speed = 0.5)
slowed <- kappaVelo(slowed, clusters = "clusters", batch = "sample")

test_that("a slow branch is found and drawn", {
    found <- compareVelocity(slowed, "condition", "sample")
    clear <- subset(found$clusters, q_value < 0.05)
    expect_identical(as.character(clear$cluster), sprintf("stage %dB", 3:5))
    expect_equal(mean(clear$effect), -0.5, tolerance = 0.2)
    expect_setequal(rownames(found$genes), rownames(altExp(slowed)))

    tiles <- ggplot2::layer_data(plotComparison(found), 2)
    expect_identical(sum(endsWith(tiles$label, "*")), 3L)
    dots <- ggplot2::layer_data(plotComparison(found, "genes"), 2)
    expect_equal(dots$x, found$genes$effect)
    expect_error(plotComparison(slowed), "compareVelocity")
})

test_that("one sample a condition gives no p-values, and says why", {
    expect_message(
        found <- compareVelocity(slowed, "condition", reference = "treated"),
        "only one sample"
    )
    expect_true(all(is.na(found$genes$p_value)))
    expect_gt(max(subset(found$clusters, measure == "speed")$effect), 0.4)
    expect_error(compareVelocity(slowed, "genotype"), "no colData column")
})

test_that("the report compares conditions", {
    page <- tempfile(fileext = ".html")
    velocityReport(slowed, page, condition = "condition", sample = "sample")
    expect_match(readLines(page), "treated differs from control", all = FALSE)
})

test_that("sampling times give a clock, which a later run takes away", {
    slowed$day <- slowed$true_time %/% 4 * 4 + 2
    timed <- kappaVelo(slowed, time = "day")
    expect_lt(mean(abs(timed$velocity_time - timed$true_time)), 1)
    expect_null(timed$velocity_batch)

    timed$day <- ordered(timed$day, c(18, 14, 10, 6, 2))
    expect_message(timed <- kappaVelo(timed, time = "day"), "contradict")
    expect_null(timed$velocity_time)
})
