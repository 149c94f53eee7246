#' Draw effects
#'
#' An estimate or a table of possible effects gives a forest plot, an estimate with several allocations gives
#' their curves, and a table of total effects gives a heat map. Intervals and bands are at 95%. A list of estimates
#' gives one forest plot. For a ggplot, see [autoplot()][autoplot.pybridge_estimate].
#'
#' @param x An [estimate][pybridge_estimate], or the result of [possible_effects()] or [total_effects()].
#' @param terms The terms to draw, by default all, or the name of a plot.
#' @param ... Passed to `title()`, such as `main`.
#' @return `x`, invisibly.
#' @examples
#' graph <- causal_graph("cyl -> wt; cyl -> mpg; wt -> mpg")
#' plot(g_regression(mtcars, graph, c("cyl", "wt"), "mpg"))
#' plot(possible_effects(mtcars, cpdag(graph), "wt", "mpg"))
#' plot(total_effects(mtcars, graph))
#' @export
plot.pybridge_estimate <- function(x, terms = NULL, ...) plot_fields(x, fields_of(x), terms, ...)

#' @export
plot.pybridge_result <- plot.pybridge_estimate

#' @rdname plot.pybridge_estimate
#' @export
plot.pybridge_possible_effects <- function(x, ...) plot_fields(x, fields_of(x), NULL, ...)

#' @rdname plot.pybridge_estimate
#' @export
plot.pybridge_total_effects <- plot.pybridge_possible_effects

#' @export
plot.pybridge_check_graph <- plot.pybridge_possible_effects

# Any other list goes on to the usual plot().
#' @export
plot.list <- function(x, ...) {
  if (length(x) && all(vapply(x, inherits, NA, "pybridge_estimate"))) plot_estimates(x, ...) else NextMethod()
}

fields_of <- function(x) if (is.data.frame(x)) c(attr(x, "about"), list(table = x)) else unclass(x)

# Python builds the chart from the result's own fields, so a restored result needs nothing else.
chart_of <- function(fields, terms) {
  call_python("chart", fields = encode_fields(fields), terms = if (length(terms)) encode(unname(terms), "terms"))
}

plot_fields <- function(.result, .fields, .terms, ...) {
  draw_chart(chart_of(.fields, .terms), ...)
  invisible(.result)
}

encode_fields <- function(x) {
  if (is.data.frame(x)) return(encode_frame(with_python_names(x)))
  if (is.list(x)) lapply(x, encode_fields) else if (is.null(names(x))) x else as.list(x)
}
