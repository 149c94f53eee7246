#' Tables of effects
#'
#' `possible_effects()` lists each distinct effect that a partly known graph leaves possible, with the
#' directions that it assumes, as text for [orient()]. `total_effects()` estimates the effect of each node on
#' each other.
#'
#' @inheritParams g_regression
#' @param treatment,outcome Names of nodes. `total_effects()` takes all nodes by default.
#' @param se `"robust"`, `"model"` or `NULL`.
#' @param limit The most possibilities to list; more are an error.
#' @return A data frame with `plot()` and `tidy()` methods. Its attribute `about` says how the rows and
#'   variables were treated.
#' @examples
#' graph <- cpdag("cyl -> wt; cyl -> mpg; wt -> mpg")
#' possible_effects(mtcars, graph, "wt", "mpg")
#' total_effects(mtcars, orient(graph, tiers = list("cyl", "wt", "mpg")))
#' @export
possible_effects <- function(data, graph, treatment = NULL, outcome = NULL, se = "robust", missing = "error",
                             weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL,
                             na_values = NULL, limit = 5000) {
  forward("possible_effects")
}

#' @rdname possible_effects
#' @export
total_effects <- function(data, graph, treatment = NULL, outcome = NULL, se = "robust", missing = "error",
                          weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL,
                          na_values = NULL) {
  forward("total_effects")
}

#' Test a graph against the data
#'
#' Tests the conditional independences that the graph implies, corrected for their number.
#'
#' @inheritParams g_regression
#' @param alpha The chance of rejecting any independence if the graph is right.
#' @param among Names of nodes: only their pairs are tested.
#' @param treatment,outcome Names of nodes. With these, the column `could_change_effect` marks the rejections
#'   that bear on that effect.
#' @return A data frame with a row for each independence, the worst misfit first.
#' @examples
#' check_graph(mtcars, "cyl -> wt -> mpg", treatment = "wt", outcome = "mpg")
#' @export
check_graph <- function(data, graph, alpha = 0.05, among = NULL, missing = "error", weights = NULL,
                        weight_type = "sampling", cluster = NULL, discrete = NULL, na_values = NULL,
                        treatment = NULL, outcome = NULL) {
  forward("check_graph")
}

#' @export
as.data.frame.pybridge_table <- function(x, ...) structure(x, class = "data.frame", about = NULL)

#' @export
tidy.pybridge_table <- function(x, ...) with_broom_names(as.data.frame(x))

#' @export
print.pybridge_table <- function(x, ...) {
  print(as.data.frame(x), ...)
  dropped <- attr(x, "about")[["dropped_rows"]]
  if (isTRUE(dropped > 0)) cat("Rows with missing values dropped:", format(dropped, scientific = FALSE), "\n")
  writeLines(as.character(attr(x, "about")[["notes"]]))
  invisible(x)
}
