.nameLayer <- function(marks) {
    ggplot2::geom_label(
        ggplot2::aes(label = .data$label), marks,
        vjust = -0.45, size = 3, fontface = "bold", colour = .ink,
        fill = "#ffffffb3", label.padding = grid::unit(0.5, "mm")
    )
}

.fatePlot <- function(cells, size) {
    ofOne <- !is.null(cells$probability)
    cells$colour <- if (ofOne) cells$probability else cells$shade
    scale <- if (ofOne) {
        ggplot2::scale_colour_viridis_c("probability",
            limits = 0:1, na.value = "grey80"
        )
    } else {
        ggplot2::scale_colour_identity()
    }
    ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
        ggplot2::geom_point(ggplot2::aes(colour = .data$colour),
            size = .pointSize(size, cells), stroke = 0, na.rm = TRUE
        ) +
        scale + ggplot2::theme_classic()
}

.edgeLayers <- function(edges) {
    to <- ggplot2::aes(xend = .data$xend, yend = .data$yend)
    arrows <- edges[edges$supported, ]
    list(
        ggplot2::geom_segment(to, edges[!edges$supported, ],
            colour = "grey45", linetype = "dotted", na.rm = TRUE
        ),
        ggplot2::geom_segment(to, arrows,
            linewidth = 0.3 + arrows$flow, colour = .ink, na.rm = TRUE
        ),
        ggplot2::geom_segment(
            ggplot2::aes(xend = .data$xhead, yend = .data$yhead), arrows,
            linewidth = 0.3, colour = .ink, na.rm = TRUE,
            arrow = grid::arrow(20, grid::unit(3, "mm"), type = "closed")
        )
    )
}

.commitmentLayers <- function(drawn) {
    if (is.na(drawn$commitment)) {
        return(ggplot2::scale_x_continuous(breaks = NULL))
    }
    list(
        ggplot2::geom_vline(
            xintercept = drawn$commitment, colour = "white", linetype = "dashed"
        ),
        ggplot2::annotate("point",
            x = drawn$onset, y = seq_along(drawn$onset), shape = 21, size = 1.2,
            stroke = 0.2, fill = "white", na.rm = TRUE
        ),
        ggplot2::scale_x_continuous(
            breaks = drawn$commitment, labels = "commitment"
        )
    )
}

.stripLayers <- function(x, cells, colourBy) {
    if (is.null(colourBy)) return()
    values <- .colourValues(x, colourBy)
    if (!is.numeric(values)) values <- as.factor(values)
    strip <- data.frame(
        x = (seq_along(cells) - 0.5) / length(cells), colour = values[cells]
    )
    marks <- ggplot2::aes(
        y = -0.8, xend = .data$x, yend = 0.3, colour = .data$colour
    )
    list(
        ggplot2::geom_segment(marks, strip, key_glyph = "point"),
        .colourScale(x, colourBy, values)
    )
}

# nolint start: object_name_linter. These arguments are named as in scater.

#' Plot fates, the flow between clusters, and genes along a lineage
#'
#' `plotFates()` draws each cell in the colour of its likeliest fate, and greyer
#' the less certain that is, with a white dot on each start and a black one on
#' each end. `plotClusterFlow()` draws an arrow for each supported edge of
#' [clusterFlow()], and a dotted line between clusters that only touch.
#' `plotVelocityHeatmap()` shows expression along pseudotime. With a `fate`, it
#' shows that lineage, a dashed line where the cells commit to it, and a dot
#' where each gene starts to rise.
#'
#' @param fate The name of one end. `plotFates()` then shows its probability.
#'   The fates are those of [runFates()], or else are found with the defaults.
#' @param clusters The `colData` column that holds the clusters; by default
#'   those that the fit was given.
#' @param genes By default the fate's first 40 drivers. Without a fate, the 40
#'   whose own lag is clearest.
#' @inheritParams plotVelocityStream
#'
#' @return A ggplot.
#' @examples
#' sce <- simulateVelocity("tree", n.cells = 400, n.genes = 150)
#' sce <- runFates(kappaVelo(sce, clusters = "clusters"))
#' plotFates(sce)
#' plotClusterFlow(sce)
#' plotVelocityHeatmap(sce, fate = "stage 5A", colour_by = "clusters")
#' @export
plotFates <- function(x, fate = NULL, dimred = NULL, point_size = NULL) {
    x <- .asExperiment(x)
    drawn <- .unpack(.python("fate_map", .resultParts(x),
        fate = fate, dimred = .dimredName(x, dimred)
    ))
    isEnd <- drawn$states$kind == "end"
    .fatePlot(drawn$cells, point_size) +
        ggplot2::geom_point(
            data = drawn$states, shape = 21, size = 2.5,
            fill = ifelse(isEnd, .ink, "white"),
            colour = ifelse(isEnd, "white", .ink)
        ) +
        .nameLayer(drawn$states) + .embeddingFrame(drawn)
}

#' @rdname plotFates
#' @export
plotClusterFlow <- function(x, clusters = NULL, dimred = NULL,
                            point_size = NULL) {
    x <- .asExperiment(x)
    drawn <- .unpack(.python("cluster_graph", .resultParts(x),
        cluster_key = clusters, dimred = .dimredName(x, dimred)
    ))
    x[[drawn$clusters]] <- as.factor(x[[drawn$clusters]])
    .cellPlot(x, drawn$cells, drawn$clusters, point_size, alpha = 0.2) +
        .edgeLayers(drawn$edges) +
        ggplot2::geom_point(
            ggplot2::aes(colour = .data$label), drawn$nodes, size = 3.5
        ) +
        ggplot2::geom_point(data = drawn$nodes, shape = 1, size = 3.5) +
        .nameLayer(drawn$nodes) + .embeddingFrame(drawn) +
        ggplot2::theme(legend.position = "none")
}

#' @rdname plotFates
#' @export
plotVelocityHeatmap <- function(x, genes = NULL, fate = NULL,
                                colour_by = NULL) {
    x <- .asExperiment(x)
    drawn <- .unpack(.python("timeline", .resultParts(x),
        genes = genes, fate = fate
    ))
    tiles <- data.frame(
        x = (c(col(drawn$levels)) - 0.5) / ncol(drawn$levels),
        y = c(row(drawn$levels)), level = c(drawn$levels)
    )
    ggplot2::ggplot(tiles, ggplot2::aes(.data$x, .data$y)) +
        ggplot2::geom_raster(ggplot2::aes(fill = .data$level)) +
        ggplot2::scale_fill_viridis_c("expression",
            breaks = 0:1, limits = 0:1, labels = c("lowest", "highest")
        ) +
        ggplot2::scale_y_reverse(
            breaks = seq_along(drawn$genes), labels = drawn$genes
        ) +
        .commitmentLayers(drawn) +
        .stripLayers(x, drawn$strip + 1L, colour_by) +
        .noteLayer(drawn$note, data.frame(x = 0:1, y = -2)) +
        ggplot2::coord_cartesian(expand = FALSE, clip = "off") +
        ggplot2::labs(x = drawn$label, y = NULL) + ggplot2::theme_minimal() +
        ggplot2::theme(
            axis.text.y = ggplot2::element_text(size = 7, face = "italic"),
            panel.grid = ggplot2::element_blank()
        )
}

# nolint end
