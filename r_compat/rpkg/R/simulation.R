#' Simulated graphs and data with known effects
#'
#' `random_dag()` draws an Erdos-Renyi DAG, and `linear_model()` draws coefficients and error variances for
#' a DAG. `sample_data()` draws rows from that model; `true_effect()` and `true_covariance()` give its truth.
#'
#' @param nodes The number of nodes.
#' @param degree Their mean degree.
#' @inheritParams g_regression
#' @param errors `"normal"`, `"t"`, `"logistic"` or `"uniform"`.
#' @param model The result of `linear_model()`: a list of `graph`, `coefficients`, `variances` and `errors`.
#' @param n The number of rows.
#' @return A [causal_graph()], a model, a data frame, a named vector and a matrix.
#' @examples
#' set.seed(1)
#' model <- linear_model("C -> A; C -> Y; A -> Y")
#' true_effect(model, "A", "Y")
#' coef(g_regression(sample_data(model, 1000), model$graph, "A", "Y"))
#' @export
random_dag <- function(nodes, degree = 3, seed = NULL) forward("simulate.random_dag")

#' @rdname random_dag
#' @export
linear_model <- function(graph, errors = "normal", seed = NULL) forward("simulate.linear_model")

#' @rdname random_dag
#' @export
sample_data <- function(model, n, seed = NULL) forward("simulate.LinearModel.sample", self = "model")

#' @rdname random_dag
#' @export
true_effect <- function(model, treatment, outcome) forward("simulate.LinearModel.effect", self = "model")

#' @rdname random_dag
#' @export
true_covariance <- function(model) as.matrix(forward("simulate.LinearModel.covariance", self = "model"))

#' Simulated networks and data on them
#'
#' `random_network()` draws a network in which every unit has `degree` ties. `auto_logistic()` draws 0/1
#' values whose log odds are `log_odds` plus `coupling` times the neighbours' sum. `mediator_study()` draws the
#' data of Sherman and Shpitser's (2018) simulation, in which hidden causes confound A and Y.
#'
#' @param units The number of units.
#' @param degree Their number of ties; with `hubs`, about its mean.
#' @param hubs Whether the degrees follow a power law.
#' @param network A symmetric adjacency matrix, sparse or dense.
#' @param log_odds One number for each unit.
#' @param coupling One number.
#' @param treated Values that set the treatment A.
#' @inheritParams g_regression
#' @return A sparse matrix, a vector and a data frame.
#' @examplesIf requireNamespace("Matrix", quietly = TRUE)
#' random_network(12, seed = 1)
#' @export
random_network <- function(units, degree = 3, hubs = FALSE, seed = NULL) {
  need("Matrix")
  forward("simulate.random_network")
}

#' @rdname random_network
#' @export
auto_logistic <- function(network, log_odds, coupling, seed = NULL) {
  forward("simulate.auto_logistic")
}

#' @rdname random_network
#' @export
mediator_study <- function(network, treated = NULL, seed = NULL) {
  forward("simulate.mediator_study")
}
