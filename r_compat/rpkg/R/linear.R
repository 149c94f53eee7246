#' Linear effects by G-regression
#'
#' Estimates the joint total effect under a linear model on a DAG, CPDAG or MPDAG, with the least variance
#' of all estimators that use the covariance matrix (Guo and Perkovic 2022).
#'
#' @param data A data frame, a matrix with column names, a [covariance()], or the path of a table or of
#'   Parquet files. Columns are matched to nodes by name, and only those needed are read.
#' @inheritParams identify_effect
#' @param se `"robust"`, `"model"`, `"bootstrap"` or `NULL`.
#' @param missing `"error"`, or `"drop"` to drop the rows with NA in a column that is used.
#' @param weights,cluster Names of columns.
#' @param weight_type `"sampling"`, or `"frequency"` for counts.
#' @param discrete Names of numeric columns that hold category codes.
#' @param na_values Codes for a missing value: a vector for all columns, or a list by column, as in
#'   `list(age = c(98, 99))`. `list(age = c())` says that all of age's values are real.
#' @param draws The number of bootstrap resamples.
#' @param seed A whole number. By default it is drawn from R's generator, so `set.seed()` works.
#' @return An [estimate][pybridge_estimate].
#' @examples
#' fit <- g_regression(mtcars, "cyl -> wt; cyl -> mpg; wt -> mpg", "wt", "mpg")
#' fit
#' confint(fit, level = 0.9)
#' @export
g_regression <- function(data, graph, treatment = NULL, outcome = NULL, se = "robust", missing = "error",
                         weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL,
                         na_values = NULL, draws = 1000, seed = NULL) {
  forward("g_regression")
}

#' Linear effects by adjustment and by joint-IDA
#'
#' `adjust()` regresses the outcome on the treatment and the optimal adjustment set. `joint_ida()` gives an
#' estimate for each possible choice of the treatments' parents. [g_regression()] is at least as precise.
#'
#' @inheritParams g_regression
#' @inheritParams possible_effects
#' @param using A valid adjustment set, in place of the optimal one.
#' @param method `"rrc"` for recursive regression, or `"mcd"` for the modified Cholesky decomposition.
#' @param se As in [g_regression()]; for `joint_ida()`, `"bootstrap"` or `NULL`.
#' @return An [estimate][pybridge_estimate].
#' @examples
#' adjust(mtcars, "cyl -> wt; cyl -> mpg; wt -> mpg", "wt", "mpg")
#' joint_ida(mtcars, cpdag("cyl -> wt; cyl -> mpg; wt -> mpg"), "wt", "mpg")
#' @export
adjust <- function(data, graph, treatment = NULL, outcome = NULL, using = NULL, se = "robust", missing = "error",
                   weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL,
                   na_values = NULL, draws = 1000, seed = NULL) {
  forward("adjust")
}

#' @rdname adjust
#' @export
joint_ida <- function(data, graph, treatment = NULL, outcome = NULL, method = "rrc", se = NULL, missing = "error",
                      weights = NULL, weight_type = "sampling", cluster = NULL, discrete = NULL,
                      na_values = NULL, draws = 1000, seed = NULL, limit = 5000) {
  forward("joint_ida")
}
