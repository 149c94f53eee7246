#' Direct and spillover effects on a network
#'
#' Auto-g-computation from one observed network (Tchetgen Tchetgen, Fulcher and Shpitser 2021). The terms are
#' `mean`, `direct`, `spillover`, `total` and `overall`.
#'
#' @param data A data frame with a row for each unit, or the path of one.
#' @param network An igraph or statnet graph, an adjacency matrix (sparse or dense), a table whose first two columns
#'   are the ids of the unit that names and of the one named, or the path of a file. Named vertices and matrices are
#'   matched to the ids; without names they follow the order of the rows.
#' @param treatment,outcome Names of columns. The treatment's first level is "untreated". The outcome is binary, a
#'   count or continuous.
#' @param covariates Names of columns, for the usual model.
#' @param graph Instead, one unit's graph as text, with `nb(X)` for its neighbours' X.
#' @param unit The column of ids. By default, the row names.
#' @param allocation,baseline The policies to compare: a probability of treatment, the name of a column with each
#'   unit's own, or a share for each arm, as in `list(cash = 0.3, food = 0.3)`. Several allocations give a `curve`.
#' @param method `"pseudolikelihood"` or `"coding"`.
#' @param neighbors `"sum"` or `"mean"`.
#' @param se `"sandwich"`, `"bootstrap"` or `NULL`.
#' @param missing,unknown_ties `"error"` or `"drop"`, for missing values and for ties to units that are not in
#'   the table.
#' @inheritParams g_regression
#' @param precision The sampler runs until its error is under this share of the standard error.
#' @param threads The number of threads. By default, all cores on a large network.
#' @param progress Whether a long run shows its progress.
#' @param direction Who acts on a unit: anyone tied to it (`"both"`), those that it names (`"out"`), those that name
#'   it (`"in"`), or each with terms of their own (`"separate"`).
#' @param tie_weight The column or attribute of the ties that holds their strength.
#' @param cluster A column of groups that share shocks. By default the network's components, if there are enough.
#' @param models Formulas that replace default models, such as `Y ~ A * nb(A) + age + nb(Y)`.
#' @param family `"normal"`, `"count"` or `"binary"` for the outcome, or a named list. By default the data decide.
#' @param population A logical column: the units whose outcomes are averaged. The others need not have one.
#' @param by A column: the terms again for each of its levels, or quartiles if it is continuous.
#' @return An [estimate][pybridge_estimate], with the fitted models in `coefficients` and a comparison of the data with
#'   simulations in `check`. `fitted()` and `residuals()` give a value for each unit. With several allocations,
#'   `coef()` is the first's and `tidy()` has all.
#' @examples
#' \donttest{
#' set.seed(1)
#' units <- data.frame(age = rnorm(300), A = rbinom(300, 1, 0.5))
#' units$Y <- rbinom(300, 1, plogis(units$A + units$age))
#' auto_g(units, cbind(1:299, 2:300), "A", "Y", covariates = "age")
#' }
#' @export
auto_g <- function(data, network, treatment = NULL, outcome = NULL, covariates = NULL, graph = NULL, unit = NULL,
                   allocation = 1, baseline = 0, method = "pseudolikelihood", neighbors = "sum", se = "sandwich",
                   missing = "error", unknown_ties = "error", discrete = NULL, draws = 200, precision = 0.1,
                   threads = NULL, progress = TRUE, seed = NULL, direction = "both", tie_weight = NULL, cluster = NULL,
                   models = NULL, family = NULL, population = NULL, by = NULL, na_values = NULL) {
  policies <- Map(encode_policy, list(allocation, baseline), c("allocation", "baseline"))
  fit <- forward("auto_g", graph = encode_unit_graph(graph), allocation = policies[[1]], baseline = policies[[2]])
  structure(fit, class = c("pybridge_network", class(fit)))
}

#' Whom to treat on a network
#'
#' Chooses the units to treat under a budget, by the models of [auto_g()].
#'
#' @inheritParams auto_g
#' @param budget How many units to treat, or below 1 their share.
#' @param goal `"max"` to raise the mean outcome, or `"min"` to lower it.
#' @param among A logical column: the units that can be treated.
#' @param arm The level to give, if the treatment has several arms.
#' @return An [estimate][pybridge_estimate] with the ids in `chosen`. The term `mean` is the mean outcome if they are
#'   treated, and `gain` is its change from treating as many at random. `plot()` draws the choice on the network.
#' @examples
#' \donttest{
#' set.seed(1)
#' units <- data.frame(age = rnorm(300), A = rbinom(300, 1, 0.5))
#' units$Y <- units$A * (1 + units$age) + rnorm(300)
#' target(units, cbind(1:299, 2:300), "A", "Y", budget = 10, covariates = "age")$chosen
#' }
#' @export
target <- function(data, network, treatment = NULL, outcome = NULL, budget = NULL, goal = "max", covariates = NULL,
                   graph = NULL, unit = NULL, among = NULL, arm = NULL, method = "pseudolikelihood", neighbors = "sum",
                   se = "sandwich", missing = "error", unknown_ties = "error", discrete = NULL, draws = 200,
                   precision = 0.1, threads = NULL, progress = TRUE, seed = NULL, direction = "both", tie_weight = NULL,
                   cluster = NULL, models = NULL, family = NULL, population = NULL, by = NULL, na_values = NULL) {
  fit <- forward("target", graph = encode_unit_graph(graph))
  fit$chosen <- fit$choice$id
  structure(fit, class = c("pybridge_network", class(fit)))
}

# One unit's graph has rules of its own, so its text goes as it is.
encode_unit_graph <- function(graph) {
  if (!is.null(graph) && (!is.character(graph) || is.object(graph))) return(encode_graph(graph))
  if (length(graph)) paste(graph, collapse = "\n")
}

# The names of a list are arms. Those of a vector, as quantile() gives them, go along for Python to judge.
encode_policy <- function(x, name) {
  is_named_vector <- is.numeric(x) && !is.null(names(x)) && all(nzchar(names(x))) && !anyDuplicated(names(x))
  if (is_named_vector) return(list("(named vector)" = encode(x, name)))
  encode(if (is.list(x)) x else unname(x), name)
}

#' @export
tidy.pybridge_network <- function(x, conf.level = 0.95, ...) {
  curve <- x[["curve"]]
  if (NROW(curve) <= length(x$estimate)) return(NextMethod())
  curve <- with_python_names(curve)
  columns <- call_python("inference",
    values = curve$estimate, errors = curve$std_error, df = as.list(curve$df),
    level = if (is.null(conf.level)) 0.95 else encode(conf.level, "level")
  )
  with_broom_names(data.frame(allocation = curve$allocation, term = curve$term, lapply(columns, nan_to_na)))
}

#' @export
confint.pybridge_network <- function(object, ...) {
  object$curve <- NULL
  confint.pybridge_estimate(object, ...)
}

#' @importFrom stats fitted
#' @export
fitted.pybridge_network <- function(object, ...) by_id(object, "fitted")

#' @importFrom stats residuals
#' @export
residuals.pybridge_network <- function(object, ...) by_id(object, "residual")

by_id <- function(fit, column) {
  ids <- fit$units$id
  stats::setNames(fit$units[[column]], if (is.numeric(ids)) sprintf("%.15g", ids) else ids)
}
