#' Test whether conditions differ
#'
#' `compareVelocity()` tests each cluster's speed, direction and fates, and each
#' gene's kinetics. Samples are compared in cells of the same state, and are the
#' unit of replication. With one sample of a condition there are effects, but no
#' p-values. `plotComparison()` draws a tile for each cluster and measure, or a
#' dot for each gene.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()] on all samples together,
#'   best with the samples as `batch`.
#' @param condition For `compareVelocity()`, the `colData` column with the
#'   conditions; cells without one are left out. For `plotComparison()`, the
#'   condition to show against the reference; by default the first.
#' @param sample The `colData` column with the samples. By default each
#'   condition is one sample.
#' @param clusters The `colData` column that holds the clusters; by default
#'   those that the fit was given, or else all cells as one.
#' @param reference The condition that each other one is compared with; by
#'   default the first level.
#' @param comparison What `compareVelocity()` returned.
#' @param kind Which of its two tables to draw.
#' @inheritParams kappaVelo
#'
#' @return `compareVelocity()`: a list with the data frames `clusters` and
#'   `genes`, the `reference`, and a `note` on what could not be tested. Both
#'   have `effect`, `p_value`, `q_value` and `condition`.
#'
#'   `clusters` has a row for each `cluster` and `measure`. For `"speed"`, the
#'   effect is the change over the faster condition's speed: -0.5 is half as
#'   fast, and -1 is at rest. For `"direction"` it is an angle in degrees, and
#'   for `"fate"` the change in the probability of the `fate`.
#'
#'   `genes` has the clearest first. Its effect is the log2 change of unspliced
#'   over spliced counts.
#'
#'   `plotComparison()`: a ggplot.
#' @examples
#' sce <- simulateVelocityExperiment(n.cells = 300, n.genes = 300, speed = 0.5)
#' sce <- kappaVelo(sce, clusters = "clusters", batch = "sample")
#' found <- compareVelocity(sce, "condition", "sample")
#' subset(found$clusters, q_value < 0.05)
#' plotComparison(found)
#' @export
compareVelocity <- function(x, condition, sample = NULL, clusters = NULL,
                            reference = NULL, num.threads = NULL) {
    x <- .asExperiment(x)
    for (column in list(condition, sample, clusters)) {
        .checkName(column, names(colData(x)), "colData column")
    }
    .unpack(.python("comparison", .resultParts(x),
        condition_key = condition, sample_key = sample, cluster_key = clusters,
        reference = reference, n_threads = num.threads
    ))
}

.tilePlot <- function(tiles) {
    labelsOf <- function(at, names) names[match(sort(unique(at)), at)]
    ggplot2::ggplot(tiles, ggplot2::aes(.data$x, .data$y)) +
        ggplot2::geom_tile(
            fill = tiles$shade, width = 0.96, height = 0.92
        ) +
        ggplot2::geom_text(ggplot2::aes(label = .data$label),
            size = 3, colour = ifelse(tiles$found, .ink, "grey45"),
            fontface = ifelse(tiles$found, "bold", "plain")
        ) +
        ggplot2::scale_x_continuous(
            breaks = sort(unique(tiles$x)),
            labels = labelsOf(tiles$x, tiles$column)
        ) +
        ggplot2::scale_y_reverse(
            breaks = sort(unique(tiles$y)),
            labels = labelsOf(tiles$y, tiles$row)
        ) +
        ggplot2::coord_cartesian(expand = FALSE) + ggplot2::theme_classic() +
        ggplot2::theme(
            axis.line = ggplot2::element_blank(),
            axis.ticks = ggplot2::element_blank(),
            axis.text.x = ggplot2::element_text(angle = 30, hjust = 1)
        )
}

.volcanoPlot <- function(dots) {
    ggplot2::ggplot(dots, ggplot2::aes(.data$x, .data$y)) +
        ggplot2::geom_vline(xintercept = 0, colour = "grey45") +
        ggplot2::geom_point(colour = dots$shade, stroke = 0, size = 1.8) +
        ggplot2::geom_text(
            ggplot2::aes(label = .data$label), dots[nzchar(dots$label), ],
            vjust = -0.7, size = 3, fontface = "italic", check_overlap = TRUE
        ) +
        ggplot2::scale_x_continuous(expand = ggplot2::expansion(0.1)) +
        ggplot2::scale_y_continuous(expand = ggplot2::expansion(0.08)) +
        ggplot2::theme_classic()
}

#' @rdname compareVelocity
#' @export
plotComparison <- function(comparison, kind = c("clusters", "genes"),
                           condition = NULL) {
    kind <- match.arg(kind)
    needed <- c("clusters", "genes", "reference")
    if (!is.list(comparison) || !all(needed %in% names(comparison))) {
        .refuse("Give what compareVelocity() returned.")
    }
    drawn <- .unpack(.python("comparison_picture",
        list(x = .pack(comparison[needed])),
        kind = kind, condition = condition
    ))
    plot <- if (kind == "genes") .volcanoPlot else .tilePlot
    plot(drawn$marks) + ggplot2::labs(
        title = drawn$title, caption = drawn$key, x = drawn$x, y = drawn$y
    )
}
