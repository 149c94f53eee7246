#' The result of an estimator
#'
#' A plain list with `estimate`, `std_error`, `cov`, `n`, `method`, `estimand` and `diagnostics`, and with
#' tables such as `means`, `balance`, `coefficients` or `curve`, under broom's column names. It can be saved, and returned from
#' parallel workers.
#'
#' @param x,object An estimate.
#' @param parm Names or positions of terms.
#' @param level,conf.level The confidence level.
#' @param exponentiate `FALSE` gives the logarithm of a ratio, which is how `mice::pool()` pools it.
#' @param ... Ignored.
#' @return `tidy()` and `as.data.frame()` give a row for each term, and `glance()` one row, with broom's names.
#' @examples
#' fit <- g_regression(mtcars, "cyl -> wt; cyl -> mpg; wt -> mpg", c("cyl", "wt"), "mpg")
#' coef(fit)
#' vcov(fit)
#' tidy(fit)
#' glance(fit)
#' @name pybridge_estimate
NULL

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @export
print.pybridge_estimate <- function(x, ...) print_text(x)

#' @importFrom stats coef
#' @export
coef.pybridge_estimate <- function(object, ...) object$estimate

#' @importFrom stats vcov
#' @export
vcov.pybridge_estimate <- function(object, ...) object$cov

#' @importFrom stats nobs
#' @export
nobs.pybridge_estimate <- function(object, ...) or_na(object[["n"]])

or_na <- function(x) if (is.null(x)) NA_real_ else x

#' @rdname pybridge_estimate
#' @export
tidy.pybridge_estimate <- function(x, conf.level = 0.95, exponentiate = TRUE, ...) {
  table <- with_python_names(x$table)
  if (!is.null(conf.level) && !identical(conf.level, 0.95)) {
    columns <- call_python("inference",
      values = table$estimate, errors = table$std_error, df = x[["df"]], level = encode(conf.level, "level"),
      scale = x$scale, reduced_form = x$diagnostics[["reduced_form"]]
    )
    table[names(columns)] <- lapply(columns, nan_to_na)
  }
  with_broom_names(if (isFALSE(exponentiate) && x$scale != "difference") on_log_scale(table) else table)
}

# modelsummary asks this first. It prints a colon as a product, so "arm: b vs a" becomes "arm (b vs a)".
#' @exportS3Method parameters::model_parameters
model_parameters.pybridge_estimate <- function(model, ci = 0.95, ...) {
  table <- tidy(model, conf.level = if (is.null(ci)) 0.95 else ci)
  terms <- gsub(": ([^,]* vs [^,]*)", " (\\1)", table$term)
  if (!is.null(table[["allocation"]])) terms <- paste(terms, "at", table$allocation)
  data.frame(
    Parameter = gsub(": ?", ", ", terms), Coefficient = table$estimate, SE = table$std.error, CI_low = table$conf.low,
    CI_high = table$conf.high, Statistic = table$statistic, p = table$p.value
  )
}

#' @export
as.data.frame.pybridge_estimate <- function(x, ...) tidy(x)

#' @rdname pybridge_estimate
#' @importFrom stats confint
#' @export
confint.pybridge_estimate <- function(object, parm, level = 0.95, ...) {
  table <- tidy(object, conf.level = level)
  tails <- paste(format(100 * (1 + c(-1, 1) * level) / 2, trim = TRUE, scientific = FALSE, digits = 3), "%")
  bounds <- matrix(c(table$conf.low, table$conf.high), ncol = 2, dimnames = list(table$term, tails))
  if (missing(parm)) bounds else bounds[parm, , drop = FALSE]
}

#' @rdname pybridge_estimate
#' @export
glance.pybridge_estimate <- function(x, ...) {
  data.frame(
    method = x$method, outcome = x$outcome, scale = x$scale, nobs = nobs(x),
    dropped = or_na(x$diagnostics[["dropped_rows"]]), df = min(or_na(x[["df"]]))
  )
}

#' @export
summary.pybridge_estimate <- function(object, ...) {
  statistic <- if (is.null(object[["df"]])) c("z value", "Pr(>|z|)") else c("t value", "Pr(>|t|)")
  coefficients <- as.matrix(with_broom_names(object$table)[c("estimate", "std.error", "statistic", "p.value")])
  dimnames(coefficients) <- list(object$table$term, c("Estimate", "Std. Error", statistic))
  structure(list(coefficients = coefficients, fit = object), class = "summary.pybridge_estimate")
}

#' @export
print.summary.pybridge_estimate <- function(x, digits = 4, ...) {
  print(x$fit)
  if (!is.null(x$fit$estimand)) cat("\nEstimand: ", x$fit$estimand, "\n", sep = "")
  titles <- c(
    means = "Means under each treatment", balance = "Balance of the confounders", coefficients = "Fitted models",
    curve = "Allocation curve", check = "The data beside the fitted model"
  )
  for (name in intersect(names(titles), names(x$fit))) {
    cat("\n", titles[[name]], ":\n", sep = "")
    print(with_broom_names(x$fit[[name]]), digits = digits, row.names = FALSE)
  }
  invisible(x)
}
