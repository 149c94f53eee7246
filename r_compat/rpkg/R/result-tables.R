# The tables in results have broom's column names, and answer to Python's too.

BROOM_NAMES <- c(std_error = "std.error", p_value = "p.value", conf_low = "conf.low", conf_high = "conf.high")

# Also where a name goes on, as in std_error_age.
renamed <- function(names, from, to) {
  for (i in seq_along(from)) {
    matching <- which(names == from[i] | startsWith(names, paste0(from[i], "_")))
    names[matching] <- paste0(to[i], substring(names[matching], nchar(from[i]) + 1))
  }
  names
}

as_plain_frame <- function(table, from, to) {
  class(table) <- setdiff(class(table), "pybridge_frame")
  if (length(table)) names(table) <- renamed(names(table), from, to)
  table
}

with_broom_names <- function(table) if (!is.null(table)) as_plain_frame(table, names(BROOM_NAMES), BROOM_NAMES)

with_python_names <- function(table) as_plain_frame(table, BROOM_NAMES, names(BROOM_NAMES))

# Anything but a data frame stays as it is.
as_result_table <- function(x) {
  if (!is.data.frame(x) || identical(names(table <- with_broom_names(x)), names(x))) return(x)
  structure(table, class = append(class(table), "pybridge_frame", length(class(table)) - 1))
}

column_names <- function(x, wanted) {
  if (!is.character(wanted)) return(wanted)
  ifelse(wanted %in% names(x), wanted, renamed(wanted, names(BROOM_NAMES), BROOM_NAMES))
}

#' @export
`$.pybridge_frame` <- function(x, name) .subset2(x, column_names(x, name), exact = FALSE)

#' @export
`[[.pybridge_frame` <- function(x, i, j, ...) {
  if (missing(j)) i <- column_names(x, i) else j <- column_names(x, j)
  NextMethod()
}

#' @export
`[.pybridge_frame` <- function(x, i, j, ...) {
  if (!missing(j)) j <- column_names(x, j) else if (!missing(i) && nargs() == 2) i <- column_names(x, i)
  NextMethod()
}
