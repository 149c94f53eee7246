#' Natural direct and indirect effects
#'
#' Splits an effect into the part that runs through some mediators, and the rest. With Y(a, M(b)) the outcome under
#' treatment a and the mediators that b would give, the direct effect is E Y(a, M(b)) - E Y(b), and the indirect one
#' is what is left of the total. Where the graph does not identify them, the error shows why, and which nodes to add
#' to the mediators. For the controlled direct effect, give [estimate_effect()] the treatment and the mediators as a
#' joint treatment.
#'
#' @inheritParams estimate_effect
#' @param mediators Names of nodes. A path is indirect if it meets any of them.
#' @param contrast The levels `c(a, b)`. By default each level is compared with the first, and a continuous
#'   treatment gets slopes.
#' @param method By default the models are flexible, and the treatment's levels may interact with the mediators.
#'   `"parametric"` uses linear models without interactions, and gives the product of coefficients.
#' @param se `"robust"` or `NULL`.
#' @param missing `"error"`, `"drop"`, or `"adjust"` to count in the rows whose outcome or mediators were lost.
#' @return An [estimate][pybridge_estimate] with the terms `total`, `direct` and `indirect`. Where the total is
#'   clearly not zero, `$proportion_mediated` has indirect / total with its interval.
#' @examples
#' graph <- causal_graph("am -> wt -> mpg; am -> mpg")
#' fit <- mediation(mtcars, graph, "am", "mpg", "wt", method = "parametric")
#' fit
#' plot(fit)
#' @export
mediation <- function(data, graph, treatment = NULL, outcome = NULL, mediators = NULL, contrast = NULL,
                      method = "auto", scale = "difference", given = NULL, population = "all", by = NULL,
                      learner = NULL, se = "robust", missing = "error", weights = NULL, weight_type = "sampling",
                      cluster = NULL, discrete = NULL, na_values = NULL, seed = NULL) {
  forward("mediation")
}
