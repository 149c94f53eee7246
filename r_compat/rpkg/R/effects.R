#' Estimate an effect on any graph
#'
#' Finds the formula for the effect, and evaluates it by the estimator that suits the data: cell
#' frequencies, G-regression, the linear closed form, or a generalised linear model per factor.
#'
#' @inheritParams g_regression
#' @param contrast `c(a, b)` compares do(a) with do(b); for several treatments, a list of two named lists. By
#'   default a continuous treatment gets its slope, and each level of a discrete one is compared with the first.
#' @param given A subgroup, such as `list(sex = "F")`.
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`.
#' @param models A formula such as `Y ~ A * age + I(age^2)`, or a list of them. They may use `I()`, `factor()`,
#'   `log()`, `poly()` and the like, but no objects of your session.
#' @param do The intervention, such as `list(X = 1)`.
#' @return `estimate_effect()` gives an [estimate][pybridge_estimate], with the mean under each treatment in
#'   `means`. `distribution()` takes discrete data and gives P(outcome | do, given): a named vector for one
#'   outcome, and a data frame for several.
#' @examples
#' graph <- causal_graph("supp -> len; dose -> len")
#' estimate_effect(ToothGrowth, graph, "supp", "len", models = len ~ supp * log(dose))
#' distribution(mtcars, "vs -> am; vs -> cyl; am -> cyl", do = list(am = 1), outcome = "cyl")
#' @export
estimate_effect <- function(data, graph, treatment = NULL, outcome = NULL, contrast = NULL, given = NULL, seed = NULL,
                            scale = "difference", models = NULL, se = "robust", missing = "error", weights = NULL,
                            weight_type = "sampling", cluster = NULL, discrete = NULL, draws = 1000, method = "auto",
                            population = "all", by = NULL, at = NULL, learner = NULL, na_values = NULL) {
  forward("estimate")
}

#' @rdname estimate_effect
#' @export
distribution <- function(data, graph, do, outcome = NULL, given = NULL, weights = NULL, missing = "error",
                         weight_type = "sampling") {
  forward("distribution")
}
