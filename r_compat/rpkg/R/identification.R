#' Can an effect be learned from observational data?
#'
#' Decides whether P(outcome | do(treatment), given) is identified, on every kind of graph.
#'
#' @inheritParams convert_graph
#' @param treatment,outcome Names of nodes. By default, those that the graph marks.
#' @param given Names of nodes to condition on.
#' @return A list with `identified`, the formula as `estimand` and `latex`, and otherwise a `witness`: the
#'   hedge or the path that stands in the way, with its `nodes`, `edges` and `reason`.
#' @examples
#' identify_effect("X -> M -> Y; X <-> Y", "X", "Y")
#' identify_effect("X -> Y; X <-> Y", "X", "Y")$witness$nodes
#' @export
identify_effect <- function(graph, treatment = NULL, outcome = NULL, given = NULL) {
  answer <- forward("identify", given = encode(unname(given), "given"))
  answer$graph <- graph
  answer
}

#' Adjustment sets
#'
#' `adjustment_set()` gives the optimal set, `adjustment_sets()` the minimal valid sets, and
#' `is_adjustment_set()` checks your own.
#'
#' @inheritParams identify_effect
#' @param exclude Nodes that no set may hold.
#' @param limit The most sets to list.
#' @param nodes The set to check.
#' @return A set is a character vector, which is empty if no adjustment is needed. Where no set is valid,
#'   `adjustment_set()` gives `NULL` and `adjustment_sets()` an empty list.
#' @examples
#' graph <- causal_graph("R -> S -> A -> Y; R -> Y")
#' adjustment_set(graph, "A", "Y")
#' adjustment_sets(graph, "A", "Y")
#' is_adjustment_set(graph, "A", "Y", "S")
#' @export
adjustment_set <- function(graph, treatment = NULL, outcome = NULL) {
  found <- forward("adjustment_set")
  if (!is.null(found)) as.character(found)
}

#' @rdname adjustment_set
#' @export
adjustment_sets <- function(graph, treatment = NULL, outcome = NULL, exclude = NULL, limit = 100) {
  lapply(forward("adjustment_sets"), as.character)
}

#' @rdname adjustment_set
#' @export
is_adjustment_set <- function(graph, treatment = NULL, outcome = NULL, nodes = NULL) forward("is_adjustment_set")

#' @export
print.pybridge_identification <- function(x, ...) print_text(x)

#' @export
as.data.frame.pybridge_identification <- function(x, ...) {
  texts <- list(estimand = x$estimand, reason = x$witness$reason)
  data.frame(
    lapply(x[c("treatment", "outcome", "given")], toString), identified = x$identified,
    lapply(texts, function(text) c(text, NA_character_)[1])
  )
}

#' @export
tidy.pybridge_identification <- function(x, ...) as.data.frame(x)

print_text <- function(x) {
  writeLines(x$text)
  invisible(x)
}
