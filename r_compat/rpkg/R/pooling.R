# What mice::pool() asks of a fit, beside tidy() and glance().

# The fit's own degrees of freedom or, where it is large enough to use the normal, those of a regression.
#' @exportS3Method stats::df.residual
df.residual.pybridge_estimate <- function(object, ...) {
  df <- min(object[["df"]], Inf)
  if (is.null(object[["n"]]) || df < object[["n"]]) df else max(object[["n"]] - length(object$diagnostics$variables), 1)
}

# As for a glm, tidy(exponentiate = FALSE) gives the logarithm of a ratio. mice asks in this way.
on_log_scale <- function(table) {
  table$std_error <- table$std_error / table$estimate
  logged <- c("estimate", "conf_low", "conf_high")
  table[logged] <- log(table[logged])
  table
}
