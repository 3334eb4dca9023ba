#' Velocities as a layer on your own plot
#'
#' Adds streamlines or arrows to any ggplot of an embedding of `x`, such as
#' `scater::plotUMAP()` or `Seurat::DimPlot()` make. It finds the embedding and
#' the cells from the plot's coordinates. Each facet shows the flow of its own
#' cells, on one scale. On a patchwork, `&` adds the layer to every plot.
#'
#' @param style `"stream"`, `"grid"`, or `"arrows"` for one a cell.
#' @param dimred The embedding, if two of them have the plot's coordinates.
#' @param arrow_size How many times larger than usual arrows are.
#' @param colour Of the lines and arrows.
#' @inheritParams plotVelocityStream
#'
#' @return An object to add to a ggplot.
#' @examples
#' sce <- kappaVelo(simulateVelocity("tree", n.cells = 400, n.genes = 150))
#' cells <- data.frame(reducedDim(sce, "force"), branch = sce$branch)
#' ggplot2::ggplot(cells, ggplot2::aes(X1, X2)) +
#'     ggplot2::geom_point(colour = "orange") +
#'     geom_velocity(sce) +
#'     ggplot2::facet_wrap("branch")
#' @export
geom_velocity <- function(x, dimred = NULL,
                          style = c("stream", "grid", "arrows"),
                          density = NULL, n_arrows = NULL, show_all = FALSE,
                          arrow_size = 1, colour = "grey10") {
    if (missing(x)) .refuse("Give the object that has the velocities as `x`.")
    .checkSize(arrow_size, "arrow_size")
    x <- .fitted(x)
    style <- match.arg(style)
    marks <- if (style == "arrows") list(n_arrows = n_arrows) else
        list(density = density)
    structure(class = "kappaVeloLayer", list(
        x = x, dimred = .dimredName(x, dimred), show_all = show_all,
        colour = colour, marks = c(marks, style = style, size = arrow_size)
    ))
}

# The table behind a plot's first layer, and its points.
.plottedCells <- function(plot) {
    first <- if (length(plot$layers)) plot$layers[[1]]
    data <- if (is.data.frame(first$data)) first$data else plot$data
    mapping <- c(as.list(first$mapping), as.list(plot$mapping))[c("x", "y")]
    if (!is.data.frame(data) || any(vapply(mapping, is.null, TRUE))) {
        .refuse("Add geom_velocity() to a plot that shows cells at x and y.")
    }
    c(list(data = data), lapply(mapping, rlang::eval_tidy, data))
}

# The embedding and its two axes that hold the plotted points.
.plottedEmbedding <- function(x, dimred, plotted) {
    dimreds <- .dimreds(x)
    for (name in if (is.null(dimred)) names(dimreds) else dimred) {
        places <- as.matrix(dimreds[[name]])
        axes <- vapply(plotted[c("x", "y")], function(values) {
            some <- utils::head(values[is.finite(values)], 100)
            holds <- apply(places, 2, function(axis) all(some %in% axis))
            unname(which(holds)[1])
        }, 0L)
        if (!anyNA(axes)) return(list(name = name, axes = unname(axes)))
    }
    .refuse(
        "The plot's x and y are no embedding of this object (",
        .quoted(names(dimreds)), ")."
    )
}

# A stat, so that facets may be added before or after. The arrows come as
# ends, which a reversed axis turns round with the cells.
.statVelocity <- ggplot2::ggproto("StatVelocity", ggplot2::Stat,
    required_aes = c("x", "y", "xend", "yend", "confidence"),
    extra_params = c("na.rm", "marks", "part"),
    compute_layer = function(self, data, params, layout) {
        cells <- data[self$required_aes]
        cells$panel <- as.integer(data$PANEL)
        rownames(cells) <- NULL
        found <- do.call(.python, c("flow_marks", params$marks, list(
            cells = cells
        )))
        found <- .unpack(found)[[params$part]]
        found$PANEL <- factor(found$panel, levels(data$PANEL))
        if (is.null(found$group)) found$group <- seq_len(nrow(found))
        found
    }
)

#' @importFrom ggplot2 ggplot_add
#' @method ggplot_add kappaVeloLayer
#' @export
ggplot_add.kappaVeloLayer <- function(object, plot, ...) {
    plotted <- .plottedCells(plot)
    shown <- .plottedEmbedding(object$x, object$dimred, plotted)
    drawn <- do.call(.drawn, c(list(object, "picture",
        dimred = shown$name, axes = shown$axes - 1L, show_all = object$show_all
    ), object$marks))
    places <- .dimreds(object$x)[[shown$name]][, shown$axes]
    at <- match(
        complex(real = plotted$x, imaginary = plotted$y),
        complex(real = places[, 1], imaginary = places[, 2])
    )
    cells <- plotted$data
    cells[paste0(".", names(drawn$cells))] <- drawn$cells[at, ]
    mapping <- rlang::syms(paste0(".", names(drawn$cells)))
    names(mapping) <- names(drawn$cells)
    marks <- c(object$marks, least = drawn$least)
    layers <- .flowLayers(marks$style, marks$size, function(geom, part, ...) {
        geom(ggplot2::aes(!!!mapping), cells,
            stat = .statVelocity, marks = marks, part = part,
            colour = object$colour, inherit.aes = FALSE, show.legend = FALSE,
            na.rm = TRUE, ...
        )
    })
    plot + layers + .noteLayer(drawn$note, drawn$cells)
}
