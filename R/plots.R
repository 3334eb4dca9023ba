.ink <- "#1b1b1f"

.colourValues <- function(x, name) {
    record <- if (.hasResult(x)) metadata(.result(x))$kappavelo
    if (name %in% names(colData(x))) {
        isClusters <- identical(name, record$parameters$cluster_key)
        return(if (isClusters) as.factor(x[[name]]) else x[[name]])
    }
    isGene <- function(y) is.character(name) && name %in% rownames(y)
    result <- if (.hasResult(x)) .result(x) else x
    if (isGene(result) && "Ms" %in% assayNames(result)) {
        return(assay(result, "Ms")[name, ])
    }
    if (!isGene(x)) {
        .refuse(
            "'", name, "' is neither a gene nor a colData column (",
            .quoted(names(colData(x))), ")."
        )
    }
    best <- intersect(c("logcounts", "counts"), assayNames(x))
    as.numeric(assay(x, if (length(best)) best[1] else 1L)[name, ])
}

# In the colours of metadata(x)$<column>_colors, if there are enough.
.colourScale <- function(x, name, values) {
    if (is.numeric(values)) return(ggplot2::scale_colour_viridis_c(name))
    colours <- metadata(x)[[paste0(name, "_colors")]]
    if (length(colours) < nlevels(values)) {
        colours <- .unpack(.python("colors", n = nlevels(values)))
    }
    colours <- structure(
        colours[seq_len(nlevels(values))], names = levels(values)
    )
    ggplot2::scale_colour_manual(name,
        values = colours, na.value = "grey80",
        guide = ggplot2::guide_legend(override.aes = list(size = 3, alpha = 1))
    )
}

.pointSize <- function(size, cells) {
    if (is.null(size)) min(2.6, max(0.2, 140 / sqrt(nrow(cells)))) else size
}

.cellPlot <- function(x, cells, colourBy, size, below = NULL, alpha = 0.6) {
    plot <- ggplot2::ggplot(mapping = ggplot2::aes(.data$x, .data$y)) + below
    style <- list(
        size = .pointSize(size, cells), alpha = alpha, stroke = 0, na.rm = TRUE
    )
    if (is.null(colourBy)) {
        style$colour <- "grey75"
    } else {
        values <- .colourValues(x, colourBy)
        cells$colour <- if (is.numeric(values)) values else as.factor(values)
        style$mapping <- ggplot2::aes(colour = .data$colour)
        plot <- plot + .colourScale(x, colourBy, cells$colour)
    }
    plot$data <- cells
    plot + do.call(ggplot2::geom_point, style) + ggplot2::theme_classic()
}

.arrowLayer <- function(marks, head, ...) {
    ggplot2::geom_segment(
        ggplot2::aes(xend = .data$xend, yend = .data$yend, alpha = .data$ink),
        marks, colour = .ink, ...,
        arrow = if (head > 0) grid::arrow(20, grid::unit(head, "mm"),
            type = "closed"
        )
    )
}

.streamLayers <- function(marks) {
    rows <- split(seq_len(nrow(marks)), marks$line)
    middle <- vapply(rows, function(line) line[length(line) %/% 2 + 1L], 0L)
    tips <- marks[middle, ]
    tips[c("xend", "yend")] <- marks[middle + 1L, c("x", "y")]
    strokes <- ggplot2::aes(
        group = .data$line, linewidth = .data$speed, alpha = .data$ink
    )
    list(
        ggplot2::geom_path(strokes, marks, colour = .ink),
        ggplot2::scale_linewidth(
            range = c(0.15, 0.5), limits = 0:1, guide = "none"
        ),
        .arrowLayer(tips, 1.6, linewidth = 0.2, show.legend = FALSE)
    )
}

.inkScale <- function(key) {
    ggplot2::scale_alpha_identity("confidence",
        limits = 0:1, breaks = key$ink, labels = key$confidence,
        guide = if (nrow(key)) "legend" else "none"
    )
}

# Within the panel, where the user's titles do not replace it.
.noteLayer <- function(note, cells) {
    if (is.null(note)) return()
    y <- range(cells$y, na.rm = TRUE)
    ggplot2::annotate("text",
        x = mean(range(cells$x, na.rm = TRUE)), y = y[2] + 0.08 * diff(y),
        label = note, colour = "#b3261e", size = 3
    )
}

.embeddingFrame <- function(drawn) {
    hidden <- ggplot2::element_blank()
    list(
        .noteLayer(drawn$note, drawn$cells),
        ggplot2::labs(x = paste(drawn$name, 1), y = paste(drawn$name, 2)),
        ggplot2::theme(axis.text = hidden, axis.ticks = hidden)
    )
}

.embeddingPlot <- function(x, style, dimred, colourBy, size, ...) {
    x <- .asExperiment(x)
    dimred <- .dimredName(x, dimred)
    drawn <- .unpack(.python("picture", list(x = .velocityParts(x)),
        style = style, dimred = dimred, ...
    ))
    marks <- if (nrow(drawn$marks)) {
        switch(style,
            stream = .streamLayers(drawn$marks),
            graph = .arrowLayer(drawn$marks, 0, linewidth = 0.1),
            .arrowLayer(drawn$marks, 0.9, linewidth = 0.25)
        )
    }
    plot <- if (style == "graph") {
        .cellPlot(x, drawn$cells, colourBy, size, below = marks)
    } else {
        .cellPlot(x, drawn$cells, colourBy, size) + marks
    }
    plot + .inkScale(drawn$key) + .embeddingFrame(drawn)
}

# nolint start: object_name_linter. These arguments are named as in scater.

#' Plot velocities
#'
#' Streamlines, arrows on a grid, one arrow a cell at its true relative length,
#' the VeloViz graph, and a gene's phase portrait with the path of each lineage
#' through it or, with `preset = "paper"`, its fitted curve. Streamlines
#' and arrows are darker where `velocity_confidence` is higher, and are left out
#' where it is under 0.5. If the embedding or the velocities have changed since
#' the fit, the arrows are made again, with a message.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()].
#' @param dimred The embedding; by default the best there is.
#' @param colour_by A `colData` column or any gene: its `Ms` or, if it is no
#'   velocity gene, its `logcounts` or counts. Colours come from
#'   `metadata(x)$<column>_colors` or are safe for colour-blind readers.
#' @param point_size By default it suits the number of cells.
#' @param density Above 1, more lines or arrows are drawn.
#' @param n_arrows How many cells get an arrow at most.
#' @param show_all Also draw, faintly, the arrows that cannot be believed.
#' @param gene A velocity gene.
#'
#' @return A ggplot.
#' @examples
#' sce <- kappaVelo(simulateVelocity("tree", n.cells = 400, n.genes = 150))
#' sce <- runVeloViz(sce)
#' plotVelocityStream(sce, "VeloViz", colour_by = "clusters")
#' plotVelocityGrid(sce, colour_by = "velocity_pseudotime")
#' plotVelocity(sce) + ggplot2::ggtitle("One arrow a cell")
#' plotVeloViz(sce, colour_by = "clusters")
#' plotPhasePortrait(sce, rownames(altExp(sce))[1], colour_by = "clusters")
#' @export
plotVelocityStream <- function(x, dimred = NULL, colour_by = NULL,
                               density = NULL, point_size = NULL,
                               show_all = FALSE) {
    .embeddingPlot(x, "stream", dimred, colour_by, point_size,
        density = density, show_all = show_all
    )
}

#' @rdname plotVelocityStream
#' @export
plotVelocityGrid <- function(x, dimred = NULL, colour_by = NULL,
                             density = NULL, point_size = NULL,
                             show_all = FALSE) {
    .embeddingPlot(x, "grid", dimred, colour_by, point_size,
        density = density, show_all = show_all
    )
}

#' @rdname plotVelocityStream
#' @export
plotVelocity <- function(x, dimred = NULL, colour_by = NULL, n_arrows = NULL,
                         point_size = NULL, show_all = FALSE) {
    .embeddingPlot(x, "arrows", dimred, colour_by, point_size,
        n_arrows = n_arrows, show_all = show_all
    )
}

#' @rdname plotVelocityStream
#' @export
plotVeloViz <- function(x, colour_by = NULL, point_size = NULL) {
    .embeddingPlot(x, "graph", NULL, colour_by, point_size)
}

#' @rdname plotVelocityStream
#' @export
plotPhasePortrait <- function(x, gene, colour_by = NULL, point_size = NULL) {
    x <- .asExperiment(x)
    input <- list(x = .velocityParts(x))
    drawn <- .unpack(.python("portrait", input, gene = gene))
    lines <- if (is.null(drawn$heads)) {
        ggplot2::geom_path(
            ggplot2::aes(linetype = .data$phase), drawn$lines, colour = .ink
        )
    } else if (nrow(drawn$heads)) {
        list(
            ggplot2::geom_path(
                ggplot2::aes(group = .data$line), drawn$lines, colour = .ink
            ),
            .arrowLayer(drawn$heads, 2), ggplot2::scale_alpha_identity()
        )
    }
    .cellPlot(x, drawn$cells, colour_by, point_size) + lines +
        .noteLayer(drawn$note, drawn$cells) +
        ggplot2::labs(
            x = "spliced", y = "unspliced", title = gene,
            subtitle = drawn$evidence
        )
}

# nolint end
