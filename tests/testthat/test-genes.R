test_that("rates come with their errors, and unknown ones are missing", {
    genes <- rowData(altExp(result))
    known <- !is.na(genes$gamma) & genes$dynamic
    expect_gt(cor(log(genes$gamma[known]), log(genes$true_gamma[known])), 0.7)
    expect_true(anyNA(genes$beta))
    expect_identical(is.na(genes$beta_se), is.na(genes$beta))
    expect_gt(mean(genes$lag_q_value[genes$dynamic] < 0.05), 0.5)
})

test_that("included genes are kept, and any gene colours a plot", {
    few <- suppressMessages(kappaVelo(counts, n.top.genes = 80))
    others <- setdiff(rownames(counts), rownames(altExp(few)))
    kept <- suppressMessages(
        kappaVelo(counts, n.top.genes = 80, include.row = others[1])
    )
    expect_identical(intersect(others, rownames(altExp(kept))), others[1])
    plot <- plotVelocityStream(kept, colour_by = others[2])
    expect_gt(length(unique(ggplot2::layer_data(plot, 1)$colour)), 3)
})

test_that("a portrait has a path for each lineage, or the published curve", {
    genes <- rowData(altExp(result))
    gene <- rownames(genes)[which.min(genes$lag_q_value)]
    plot <- plotPhasePortrait(result, gene)
    expect_length(unique(ggplot2::layer_data(plot, 2)$group), 2)
    expect_match(plot$labels$subtitle, "lag q")
    paper <- suppressMessages(kappaVelo(counts, preset = "paper"))
    plot <- plotPhasePortrait(paper, rownames(altExp(paper))[1])
    expect_length(unique(ggplot2::layer_data(plot, 2)$linetype), 2)
})
