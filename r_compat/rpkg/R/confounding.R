#' Instruments
#'
#' `instruments()` finds them in a DAG or an ADMG. `instrumental()` estimates the effect of one binary or
#' continuous treatment by them, despite hidden confounding.
#'
#' @inheritParams g_regression
#' @param treatment,outcome Names of nodes. By default, those that the graph marks.
#' @param using The instruments. By default, as many of the graph's as are valid together.
#' @param method `"parametric"` is two-stage least squares. `"auto"` and `"doubly_robust"` allow for the
#'   conditioning set by flexible models.
#' @param se `"robust"`, `"model"` for equal variances, or `NULL`.
#' @param na_values Codes for a missing value: a vector for all columns, or a list by column.
#' @return `instruments()` gives a data frame with each `instrument` and, in the list `given`, a minimal set to
#'   condition on. `instrumental()` gives an [estimate][pybridge_estimate] whose interval spans the
#'   Anderson-Rubin set, and can be infinite. The set's pieces are in `$diagnostics$anderson_rubin`.
#' @examples
#' graph <- causal_graph("disp -> wt -> mpg; wt <-> mpg")
#' instruments(graph, "wt", "mpg")
#' instrumental(mtcars, graph, "wt", "mpg")
#' @export
instrumental <- function(data, graph, treatment = NULL, outcome = NULL, using = NULL, method = "auto", se = "robust",
                         missing = "error", weights = NULL, weight_type = "sampling", cluster = NULL,
                         discrete = NULL, na_values = NULL, seed = NULL) {
  forward("instrumental")
}

#' @rdname instrumental
#' @export
instruments <- function(graph, treatment = NULL, outcome = NULL) {
  found <- forward("instruments")
  list2DF(list(
    instrument = vapply(found, function(pair) pair[[1]], ""),
    given = lapply(found, function(pair) as.character(pair[[2]]))
  ))
}

#' Bounds on an effect
#'
#' The least and the greatest effect of a discrete treatment that the data and the graph allow. It is an error
#' if the data contradict the graph by more than noise.
#'
#' @inheritParams instrumental
#' @param contrast The two levels to compare, or a list of two named lists for several treatments.
#' @param outcome_range The lowest and highest values that the outcome could take. A continuous one needs it.
#' @param outcome_level Bound the effect on the probability of this level of the outcome, instead of on its mean.
#' @param x,object The bounds.
#' @param level,conf.level The confidence level.
#' @param parm,... Ignored.
#' @return A list with `lower`, `upper` and `sharp`, for `print()`, `tidy()`, `confint()` and `plot()`.
#' @examples
#' found <- bounds(mtcars, "am -> vs; am <-> vs", "am", "vs")
#' found
#' confint(found, level = 0.9)
#' @export
bounds <- function(data, graph, treatment = NULL, outcome = NULL, contrast = NULL, outcome_range = NULL,
                   weights = NULL, outcome_level = NULL, missing = "error", weight_type = "sampling", cluster = NULL,
                   discrete = NULL, na_values = NULL, seed = NULL) {
  forward("bounds")
}

#' @rdname bounds
#' @export
tidy.pybridge_bounds <- function(x, conf.level = 0.95, ...) {
  limits <- call_python("Bounds._limits", margins = encode_fields(x$margins), level = encode(conf.level, "level"))
  data.frame(term = x$term, lower = x$lower, upper = x$upper, conf.low = limits[[1]], conf.high = limits[[2]])
}

#' @rdname bounds
#' @export
confint.pybridge_bounds <- function(object, parm, level = 0.95, ...) confint.pybridge_estimate(object, level = level)

#' Sensitivity to a hidden confounder
#'
#' How strong a confounder that the graph omits would have to be to overturn an adjusted effect.
#'
#' @inheritParams instrumental
#' @param benchmark A measured confounder to compare with. Several are taken together.
#' @param times How many times as strong as the benchmark the hidden confounder is.
#' @param share The part of the estimate that the confounder must explain away.
#' @param alpha Intervals have the level `1 - alpha`.
#' @param method `"parametric"` is least squares. `"auto"` is `"doubly_robust"`, unless `se` is `"model"`.
#' @param se `"robust"`, or `"model"` for equal variances.
#' @param contrast The two levels to compare, if the treatment has more.
#' @return A list with `robustness_value`, `robustness_value_alpha`, `e_value` and the benchmarks' `table`, for
#'   `print()`, `tidy()` and `plot()`.
#' @examples
#' found <- sensitivity(mtcars, "hp -> wt -> mpg; hp -> mpg", "wt", "mpg", "hp", times = 0.5, method = "parametric")
#' found
#' plot(found)
#' @export
sensitivity <- function(data, graph, treatment = NULL, outcome = NULL, benchmark = NULL, times = c(1, 2, 3),
                        share = 1, alpha = 0.05, method = "auto", se = "robust", contrast = NULL, missing = "error",
                        weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL, na_values = NULL,
                        seed = NULL) {
  forward("sensitivity")
}
