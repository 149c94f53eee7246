#' eff2's interface
#'
#' These take the arguments of the package eff2 and return its shapes. Its example data stay in eff2.
#'
#' Where both `amat` and `data` have names, columns are matched by name. A matrix without names, or one
#' numbered 1, 2, ... beside data with other names, is matched by position. Missing values, a cyclic graph
#' and an outcome among the treatments are errors.
#'
#' @param data A data frame or a matrix.
#' @param x,y Positions in `amat`, or names, of the treatments and the outcome. `isIdentified()` takes
#'   several outcomes.
#' @param amat A DAG, CPDAG or MPDAG in pcalg's coding: `amat[j, i] = 1` with `amat[i, j] = 0` is `i -> j`,
#'   and a 1 in both is `i -- j`.
#' @param bootstrap Whether to estimate the covariance from 100 resamples.
#' @param type `"pdag"` or `"dag"`.
#' @return `estimateEffect()` gives one effect for each treatment or, with `bootstrap = TRUE`, a list of
#'   `effect` and its covariance `se.cov`. As in eff2, a single effect is named after `y`, and
#'   several after `x`. `isIdentified()` gives `TRUE` or `FALSE`.
#' @examples
#' amat <- rbind(c(0, 0, 0), c(1, 0, 0), c(1, 1, 0))
#' isIdentified(amat, 2, 3)
#' estimateEffect(mtcars[c("cyl", "wt", "mpg")], 2, 3, amat, bootstrap = TRUE)
#' @export
estimateEffect <- function(data, x, y, amat, bootstrap = FALSE) {
  graph <- eff2_graph(amat, "mpdag")
  nodes <- graph$nodes
  x <- nodes_at(x, nodes, "x")
  y <- nodes_at(y, nodes, "y")
  bootstrap <- as.logical(bootstrap)
  if (!isTRUE(bootstrap) && !isFALSE(bootstrap)) abort("QueryError", "`bootstrap` must be TRUE or FALSE.")
  fit <- call_python("estimateEffect",
    data = eff2_data(data, nodes, is.null(unlist(dimnames(amat)))), graph = graph$pointer, x = strings(x),
    y = strings(y), bootstrap = bootstrap, seed = if (bootstrap) draw_seed()
  )
  effect <- stats::setNames(fit$effect, if (length(x) == 1) y else x)
  if (!bootstrap) return(effect)
  list(effect = effect, se.cov = if (length(x) == 1) drop(fit$cov) else structure(fit$cov, dimnames = list(x, x)))
}

#' @rdname estimateEffect
#' @export
isIdentified <- function(amat, x, y, type = "pdag") {
  if (!isTRUE(type %in% c("pdag", "dag"))) abort("QueryError", "`type` must be 'pdag' or 'dag'.")
  if (type == "pdag" && is_plain_amat(amat) && is.numeric(x) && is.numeric(y)) {
    start_python()
    verdict <- session$verdict(amat, as.double(x), as.double(y))
    if (!is.null(verdict)) return(verdict)
  }
  graph <- eff2_graph(amat, if (type == "dag") "dag" else "mpdag")
  call_python("isIdentified",
    graph = graph$pointer, x = strings(nodes_at(x, graph$nodes, "x")), y = strings(nodes_at(y, graph$nodes, "y"))
  )
}

# A matrix whose positions say all, so that Python can read it in place.
is_plain_amat <- function(x) {
  names <- dimnames(x)
  is.matrix(x) && is.numeric(x) && !isS4(x) && all(attr(x, "type") %in% c("cpdag", "amat.cpdag")) &&
    !identical(attr(x, "convention"), "ggm") && identical(names[[1]], names[[2]]) && !anyDuplicated(names[[1]])
}

eff2_graph <- function(amat, kind) {
  if (length(dim(amat)) != 2) abort("GraphError", "`amat` must be a matrix. Use convert_graph(graph, 'amat').")
  if (identical(attr(amat, "convention"), "ggm") && isTRUE(is_as_written(amat))) {
    abort("GraphError", "`amat` is in ggm's coding, the reverse of pcalg's. Use convert_graph(amat, 'amat').")
  }
  held_graph(amat, kind, "pcalg")
}

nodes_at <- function(positions, nodes, argument) {
  if (is.character(positions) && !anyNA(positions)) return(positions)
  if (!is.numeric(positions) || !all(positions %in% seq_along(nodes))) {
    abort("QueryError", "`", argument, "` must hold positions from 1 to ", length(nodes), ", or names.")
  }
  nodes[positions]
}

eff2_data <- function(data, nodes, unnamed) {
  if (!is.data.frame(data) && !is.matrix(data)) return(encode_data(data))
  numbered <- identical(nodes, as.character(seq_along(nodes)))
  by_position <- unnamed || is.null(colnames(data)) || (numbered && !any(nodes %in% colnames(data)))
  if (!by_position) return(encode_data(data))
  if (ncol(data) != length(nodes)) {
    abort(
      "DataError", "The data have ", ncol(data), " columns and `amat` has ", length(nodes), " nodes, so they cannot ",
      "be matched by position. Give both the same names."
    )
  }
  encode_table(data, nodes)
}
