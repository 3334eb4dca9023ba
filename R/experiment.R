# R objects as the plain parts that python/kappavelo/io/_parts.py describes.
# Python's rpy2 route sources this file alone, so it names every package it
# uses and calls no other file.

.resultName <- "velocity"
.countPCs <- "kappavelo_pcs"
# These graphs are the user's to see; the others stay with the altExp.
.sharedGraphs <- c("velocity_transitions", "veloviz_graph")
.countNames <- c("spliced", "unspliced", "ambiguous", "mature", "nascent")

.refuse <- function(...) {
    stop(errorCondition(paste0(...), class = "kappaVeloInputError"))
}

.quoted <- function(names) {
    if (length(names)) paste0("'", names, "'", collapse = ", ") else "none"
}

.attempt <- function(action, ...) {
    tryCatch(suppressPackageStartupMessages(action(...)), error = identity)
}

# Values ----------------------------------------------------------------------

.packVector <- function(x) {
    if (is.numeric(x) && !is.object(x) || is.logical(x)) {
        values <- if (is.double(x)) as.vector(x) else as.integer(x)
        packed <- list(kind = typeof(x), values = values)
    } else {
        kind <- if (is.factor(x)) class(x)[1] else "character"
        text <- as.character(x)
        known <- if (is.factor(x)) levels(x) else unique(text)
        known <- known[!is.na(known)]
        packed <- list(kind = kind, values = match(text, known), levels = known)
    }
    if (length(dim(x)) > 1) packed$dim <- dim(x)
    packed
}

# `lose` is told the name of each item that has no plain form.
.pack <- function(x, lose = identity, path = NULL) {
    if (methods::is(x, "Rle")) x <- S4Vectors::decode(x)
    if (is.atomic(x) && !is.null(x) && !is.complex(x)) return(.packVector(x))
    isTable <- is.data.frame(x) || methods::is(x, "DataFrame")
    isList <- is.list(x) && !is.object(x) && (!length(x) || !is.null(names(x)))
    if (!isTable && !isList) {
        lose(paste(path, collapse = "$"))
        return(NULL)
    }
    items <- as.list(x)
    names(items) <- make.unique(as.character(names(items)))
    items <- Map(function(item, name) {
        nested <- isTable && (is.list(item) || !is.null(dim(item)))
        .pack(if (!nested) item, lose, c(path, name))
    }, items, names(items))
    packed <- list(
        kind = if (isTable) "table" else "list",
        items = Filter(Negate(is.null), items)
    )
    named <- isTable && !(is.data.frame(x) && .row_names_info(x) <= 0)
    if (named) packed$rows <- rownames(x)
    packed
}

.unpack <- function(packed) {
    if (packed$kind == "list") return(lapply(packed$items, .unpack))
    if (packed$kind == "table") {
        rows <- as.character(packed$rows)
        table <- list2DF(lapply(packed$items, .unpack), length(rows))
        if (length(rows)) rownames(table) <- make.unique(rows)
        return(table)
    }
    known <- as.character(packed$levels)
    values <- switch(packed$kind,
        logical = as.logical(packed$values),
        character = known[packed$values],
        factor = structure(packed$values, levels = known, class = "factor"),
        ordered = structure(
            packed$values, levels = known, class = c("ordered", "factor")
        ),
        packed$values
    )
    dim(values) <- packed$dim
    values
}

.unpackColumns <- function(packed) {
    lapply(packed$items, .unpack)
}

# Matrices --------------------------------------------------------------------

.asSparse <- function(x) {
    x <- methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix")
    methods::as(x, "dMatrix")
}

# File-backed matrices are read a block of cells at a time, never whole.
.readInBlocks <- function(x) {
    cells <- seq_len(ncol(x))
    groups <- split(cells, (cells - 1L) %/% max(1L, 2e7 %/% nrow(x)))
    blocks <- lapply(unname(groups), function(group) {
        .asSparse(unname(as.matrix(x[, group, drop = FALSE])))
    })
    gather <- function(part) unlist(lapply(blocks, part))
    methods::new("dgCMatrix",
        Dim = dim(x),
        i = gather(function(block) block@i),
        x = gather(function(block) block@x),
        p = c(0L, cumsum(gather(function(block) diff(block@p))))
    )
}

.packMatrix <- function(x) {
    if (methods::is(x, "sparseMatrix")) return(.asSparse(x))
    if (methods::is(x, "DelayedArray")) return(.readInBlocks(x))
    x <- as.matrix(x)
    if (!is.numeric(x) && !is.logical(x)) {
        .refuse("A matrix holds ", typeof(x), " values. Give numbers.")
    }
    if (is.logical(x) || is.integer(x) && anyNA(x)) storage.mode(x) <- "double"
    x
}

# Graphs travel with a column for each source cell.
.packGraph <- function(pairs) {
    values <- S4Vectors::mcols(pairs)
    Matrix::sparseMatrix(
        i = S4Vectors::to(pairs), j = S4Vectors::from(pairs),
        x = if (length(values)) as.double(values[[1]]) else 1,
        dims = rep(S4Vectors::nnode(pairs), 2)
    )
}

.unpackGraph <- function(graph) {
    S4Vectors::SelfHits(
        rep.int(seq_len(ncol(graph)), diff(graph@p)), graph@i + 1L,
        nnode = ncol(graph), x = graph@x
    )
}

# Objects ---------------------------------------------------------------------

.seuratCounts <- function(x) {
    counts <- list()
    for (name in SeuratObject::Assays(x)) {
        assay <- x[[name]]
        if (!methods::is(assay, "Assay5")) {
            counts[[name]] <- assay@counts
            next
        }
        seurat <- asNamespace("SeuratObject")
        # Layers that are split by sample are named "counts.a", "counts.b".
        layers <- sub("[.].*", "", seurat$Layers(assay))
        for (layer in intersect(c("counts", .countNames), layers)) {
            whole <- if (sum(layers == layer) == 1) assay else
                seurat$JoinLayers(assay, layers = layer)
            key <- if (layer == "counts") name else layer
            counts[[key]] <- seurat$LayerData(whole, layer = layer)
        }
    }
    counts
}

.fromSeurat <- function(x) {
    counts <- .seuratCounts(x)
    leading <- c(intersect(.countNames, names(counts)), names(counts))[1]
    genes <- rownames(counts[[leading]])
    # Seurat filters each assay's genes apart.
    for (name in intersect(.countNames, names(counts))) {
        genes <- intersect(genes, rownames(counts[[name]]))
    }
    fits <- vapply(counts, function(values) {
        all(genes %in% rownames(values), colnames(x) %in% colnames(values))
    }, TRUE)
    assays <- lapply(counts[fits], function(values) {
        same <- identical(dimnames(values), list(genes, colnames(x)))
        if (same) values else values[genes, colnames(x), drop = FALSE]
    })
    sce <- SingleCellExperiment::SingleCellExperiment(
        assays,
        colData = S4Vectors::DataFrame(x[[]], check.names = FALSE),
        reducedDims = lapply(x@reductions, function(reduction) {
            places <- SeuratObject::Embeddings(reduction)
            unname(places[match(colnames(x), rownames(places)), , drop = FALSE])
        })
    )
    attr(sce, "lost") <- sprintf("assay %s", names(counts)[!fits])
    kept <- x@misc[[.resultName]]
    if (methods::is(kept, "SingleCellExperiment") &&
        all(colnames(x) %in% colnames(kept))) {
        kept <- kept[, colnames(x)]
        SingleCellExperiment::altExps(sce) <-
            SingleCellExperiment::altExps(kept)
        SingleCellExperiment::colPairs(sce) <-
            SingleCellExperiment::colPairs(kept)
    }
    sce
}

.asExperiment <- function(x) {
    if (identical(as.vector(class(x)), "Seurat")) {
        if (!requireNamespace("SeuratObject", quietly = TRUE)) {
            .refuse("A Seurat object needs the R package SeuratObject.")
        }
        return(.fromSeurat(x))
    }
    loadNamespace("SingleCellExperiment")
    if (methods::is(x, "SingleCellExperiment")) return(x)
    if (methods::is(x, "SummarizedExperiment")) {
        sce <- methods::as(x, "SingleCellExperiment")
        SummarizedExperiment::rowData(sce) <- SummarizedExperiment::rowData(x)
        return(sce)
    }
    shapes <- if (is.list(x)) unique(lapply(x, dim))
    if (length(shapes) != 1 || length(shapes[[1]]) != 2) {
        .refuse(
            "Expected a SingleCellExperiment, a SummarizedExperiment, a ",
            "Seurat object or a named list of genes x cells matrices of one ",
            "size, not this ", class(x)[1], "."
        )
    }
    if (length(unique(Filter(length, lapply(x, dimnames)))) > 1) {
        .refuse("The matrices differ in their genes or cells, or their order.")
    }
    SingleCellExperiment::SingleCellExperiment(x)
}

# For each layer, the assay that it comes from.
.assayMap <- function(x) {
    known <- as.character(SummarizedExperiment::assayNames(x))
    names(known) <- known
    # fishpond::loadFry() calls its spliced counts "counts".
    if (all(c("counts", "unspliced") %in% known) && !"spliced" %in% known) {
        known["spliced"] <- "counts"
    }
    known[nzchar(known)]
}

.packParts <- function(x, assays = .assayMap(x),
                       obs = SummarizedExperiment::colData(x),
                       var = SummarizedExperiment::rowData(x),
                       dimreds = SingleCellExperiment::reducedDims(x),
                       graphs = SingleCellExperiment::colPairs(x),
                       uns = S4Vectors::metadata(x)) {
    lost <- new.env()
    lose <- function(name) assign(name, TRUE, lost)
    parts <- list(
        shape = rev(dim(x)),
        layers = lapply(as.list(assays), function(name) {
            .packMatrix(
                SummarizedExperiment::assay(x, name, withDimnames = FALSE)
            )
        }),
        obs = .pack(obs, lose, "colData"),
        var = .pack(var, lose, "rowData"),
        obsm = lapply(as.list(dimreds), function(places) {
            .packMatrix(as.matrix(places))
        }),
        obsp = lapply(as.list(graphs), .packGraph),
        uns = .pack(uns, lose, "metadata")
    )
    if (is.null(parts$uns)) parts$uns <- .pack(list())
    c(parts, list(lost = ls(lost)))
}

.packExperiment <- function(x) {
    x <- .asExperiment(x)
    var <- SummarizedExperiment::rowData(x)
    ranges <- SummarizedExperiment::rowRanges(x)
    lost <- c(
        attr(x, "lost"),
        sprintf("altExp %s", SingleCellExperiment::altExpNames(x)),
        sprintf("rowPair %s", SingleCellExperiment::rowPairNames(x))
    )
    if (methods::is(ranges, "GRanges")) {
        where <- as.data.frame(unname(ranges))[seq_len(5)]
        var[setdiff(names(where), names(var))] <-
            where[setdiff(names(where), names(var))]
    } else if (any(lengths(ranges) > 0)) {
        lost <- c(lost, "rowRanges")
    }
    parts <- .packParts(x, var = var)
    if (length(parts$layers) < length(SummarizedExperiment::assays(x))) {
        lost <- c(lost, "assays without a name")
    }
    parts$lost <- c(parts$lost, lost)
    parts
}

.hasResult <- function(x) {
    force(x) # S4 dispatch would reword an error in the argument.
    .resultName %in% SingleCellExperiment::altExpNames(x) &&
        !is.null(S4Vectors::metadata(.result(x))$kappavelo)
}

.result <- function(x) {
    SingleCellExperiment::altExp(x, .resultName)
}

.packResult <- function(x, graphs = TRUE) {
    result <- .result(x)
    both <- function(part) c(as.list(part(x)), as.list(part(result)))
    own <- S4Vectors::metadata(x)
    uns <- S4Vectors::metadata(result)
    colours <- grep("_colors$", names(own), value = TRUE)
    uns[colours] <- own[colours]
    pairs <- if (graphs) both(SingleCellExperiment::colPairs)
    .packParts(result,
        obs = SummarizedExperiment::colData(x),
        dimreds = both(SingleCellExperiment::reducedDims),
        graphs = pairs[!duplicated(names(pairs), fromLast = TRUE)],
        uns = uns
    )
}

.packSaved <- function(x) {
    x <- .asExperiment(x)
    if (!.hasResult(x)) return(.packExperiment(x))
    parts <- .packResult(x)
    if (nrow(x) > nrow(.result(x))) {
        parts$lost <- c(parts$lost, "all but the velocity result")
    }
    parts
}

# `genes` are columns to put before the rowData.
.unpackExperiment <- function(parts, genes = NULL) {
    loadNamespace("SingleCellExperiment")
    table <- function(packed, first = NULL) {
        rows <- as.character(packed$rows)
        columns <- c(list(), as.list(first), .unpackColumns(packed))
        names(columns) <- as.character(names(columns))
        methods::new("DFrame",
            listData = columns, rownames = rows, nrows = length(rows)
        )
    }
    SingleCellExperiment::SingleCellExperiment(
        parts$layers,
        colData = table(parts$obs), rowData = table(parts$var, genes),
        reducedDims = parts$obsm,
        colPairs = lapply(parts$obsp, .unpackGraph),
        metadata = .unpack(parts$uns)
    )
}

# Embeddings, arrows and graphs join the user's own.
.storeAdded <- function(x, parts) {
    for (name in setdiff(names(parts$obsm), .countPCs)) {
        SingleCellExperiment::reducedDim(x, name, withDimnames = FALSE) <-
            parts$obsm[[name]]
    }
    for (name in intersect(names(parts$obsp), .sharedGraphs)) {
        SingleCellExperiment::colPair(x, name) <-
            .unpackGraph(parts$obsp[[name]])
    }
    x
}

.storeResult <- function(x, parts, genes = NULL) {
    x <- .storeAdded(x, parts)
    cells <- SummarizedExperiment::colData(x)
    columns <- .unpackColumns(parts$obs)
    for (name in names(columns)) cells[[name]] <- columns[[name]]
    x@colData <- cells
    parts$obs$items <- list()
    parts$obsm <- parts$obsm[names(parts$obsm) == .countPCs]
    parts$obsp <- parts$obsp[!names(parts$obsp) %in% .sharedGraphs]
    if (!is.null(colnames(x))) parts$obs$rows <- colnames(x)
    result <- .unpackExperiment(parts, genes)
    if (is.null(colnames(x))) colnames(result) <- NULL
    SingleCellExperiment::altExp(x, .resultName) <- result
    x
}

# A result alone, laid out as if kappaVelo() had been run on its counts.
.unpackSaved <- function(parts) {
    counts <- parts
    counts$layers <- parts$layers[names(parts$layers) %in% .countNames]
    counts$obs$items <- counts$var$items <- counts$obsm <- counts$obsp <- list()
    counts$uns <- .pack(list(kappavelo_written = TRUE))
    .storeResult(.unpackExperiment(counts), parts)
}

# Files -----------------------------------------------------------------------

.readObject <- function(path) {
    tryCatch(readRDS(path), condition = function(cause) {
        .refuse(
            "It is truncated, damaged or no .rds file (",
            conditionMessage(cause), ")."
        )
    })
}

.writeObject <- function(x, path) {
    saveRDS(x, path, compress = FALSE)
}

.isWrittenResult <- function(path) {
    x <- .attempt(.readObject, path)
    isS4(x) && isTRUE(attr(x, "metadata")$kappavelo_written)
}
