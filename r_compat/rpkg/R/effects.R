#' Estimate an effect on any graph
#'
#' Where the graph allows it, the estimator is doubly robust, with flexible models that need no choice from you.
#' Otherwise the effect's formula is evaluated by cell frequencies or by parametric models. The result names it.
#'
#' @inheritParams g_regression
#' @param contrast `c(a, b)` compares do(a) with do(b); for several treatments, a list of two named lists. By
#'   default a continuous treatment gets its slope, and each level of a discrete one is compared with the first.
#' @param given A subgroup, such as `list(sex = "F")`.
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`.
#' @param models A formula such as `Y ~ A * age + I(age^2)`, or a list of them. They mean what they mean in
#'   `lm()`, but cannot use objects of your session.
#'   They make the fit parametric, unless the method is `"doubly_robust"`; then they are its models of the outcome
#'   and of the treatment.
#' @param missing `"error"` or `"drop"`. In `estimate_effect()`, `"adjust"` counts in the rows whose outcome is missing.
#' @param method `"auto"`, `"doubly_robust"`, or `"parametric"` for main effects or your `models`, which is more
#'   precise where they are right and biased elsewhere.
#' @param population Whose effect is averaged: `"all"`, `"treated"`, `"untreated"`, or `"overlap"`, which weights
#'   each row by how well it could have had either treatment.
#' @param by A node that the treatment does not affect. Each of its levels, or quartiles, gets its own terms.
#' @param at Doses of a continuous treatment. `means` has a row for each, and each is compared with the first.
#' @param learner A scikit-learn regressor made with reticulate, or a list of a regressor and a classifier.
#' @param do The intervention, such as `list(X = 1)`.
#' @return `estimate_effect()` gives an [estimate][pybridge_estimate], with the mean under each treatment in
#'   `means`, and the confounders' `balance`. `distribution()` takes discrete data and gives P(outcome | do, given): a named vector for one
#'   outcome, and a data frame for several.
#' @examples
#' graph <- causal_graph("supp -> len; dose -> len")
#' estimate_effect(ToothGrowth, graph, "supp", "len", by = "dose")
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
                         weight_type = "sampling", na_values = NULL) {
  forward("distribution")
}

#' Draw several estimates in one forest plot
#'
#' @param x A list of [estimates][pybridge_estimate] on one scale. Its names, if it has any, are their labels.
#' @param ... Passed to `title()`, such as `main`.
#' @return `x`, invisibly.
#' @examples
#' graph <- causal_graph("wt -> am; wt -> mpg; am -> mpg")
#' plot_estimates(list(
#'   flexible = estimate_effect(mtcars, graph, "wt", "mpg"),
#'   linear = estimate_effect(mtcars, graph, "wt", "mpg", method = "parametric")
#' ))
#' @export
plot_estimates <- function(x, ...) {
  estimates <- if (inherits(x, "pybridge_estimate")) list(x) else x
  if (!is.null(names(estimates))) {
    names(estimates) <- make.unique(ifelse(nzchar(names(estimates)), names(estimates), seq_along(estimates)))
  }
  plot_fields(x, list(estimates = lapply(estimates, unclass)), NULL, ...)
}
