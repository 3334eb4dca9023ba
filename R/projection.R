.addEmbedding <- function(x, tool, dimred = NULL, ...) {
    sce <- .fitted(x)
    parts <- .python("add", list(x = .velocityParts(sce)),
        tool = tool, dimred = .dimredName(sce, dimred), ...
    )
    noted <- .unpack(parts$uns)[[.checksums]]
    if (.hasResult(sce)) {
        record <- metadata(.result(sce))
        record[[.checksums]] <- noted
        sce <- .withRecord(sce, record)
    } else {
        metadata(sce)[[.checksums]] <- noted
    }
    .handBack(x, .storeAdded(sce, parts))
}

#' Put arrows on an embedding, or make one
#'
#' `embedVelocity()` projects the velocities onto an embedding that you have.
#' `runVelocityEmbedding()` makes one from the velocity genes, which is the
#' space that the velocities can reach, and puts arrows on it.
#'
#' @param x The result of [kappaVelo()] or [ecoVelo()], or any experiment or
#'   list with assays `Ms` and `velocity`, as velociraptor returns.
#' @param dimred The embedding. By default, each one of two or three dimensions.
#' @param method For `embedVelocity()`: `"nystrom"`, `"linear"`, or by default
#'   `"auto"`, which is linear for an embedding such as a PCA. For
#'   `runVelocityEmbedding()`: `"umap"` (the default), `"tsne"`, `"pca"`,
#'   `"diffmap"` or `"force"`.
#' @param perplexity How many neighbours the Nystrom kernel spans; by default
#'   30.
#' @param smooth Average each arrow over the cell's neighbours. By default only
#'   where [ecoVelo()] smoothed its velocities.
#' @param ncomponents 2 (the default) or 3.
#' @param name The new embedding's name. By default it is named after the
#'   method, and never replaces one of yours.
#' @param seed For the layouts that draw random numbers; by default 0.
#' @inheritParams kappaVelo
#'
#' @return `x`, with arrows in `reducedDim(x, "velocity_<name>")`.
#' @inherit kappaVelo references
#' @examples
#' sce <- kappaVelo(simulateVelocity("tree", n.cells = 400, n.genes = 150))
#' sce <- runVelocityEmbedding(sce, "pca")
#' reducedDim(sce, "mirror") <- -reducedDim(sce, "PCA")
#' reducedDimNames(embedVelocity(sce, "mirror"))
#' @aliases embedVelocity,ANY-method embedVelocity,list-method
#'   embedVelocity,SummarizedExperiment-method
#' @exportMethod embedVelocity
#' @export
setGeneric("embedVelocity", function(x, ...) standardGeneric("embedVelocity"))

.embedVelocity <- function(x, dimred = NULL, method = NULL, perplexity = NULL,
                           smooth = NULL, num.threads = NULL) {
    .addEmbedding(x, "project", dimred,
        method = method, perplexity = perplexity, smooth = smooth,
        n_threads = num.threads
    )
}

#' @rdname embedVelocity
setMethod("embedVelocity", "SingleCellExperiment", .embedVelocity)
.setMethods("embedVelocity", .embedVelocity)

#' @rdname embedVelocity
#' @export
runVelocityEmbedding <- function(x, method = NULL, ncomponents = NULL,
                                 name = NULL, seed = NULL, num.threads = NULL) {
    .addEmbedding(x, "embed",
        method = method, n_components = ncomponents, key_added = name,
        random_state = seed, n_threads = num.threads
    )
}
