# Answers from pybridge/rbridge/to_r.py, made into plain R objects that hold no Python pointer.

decode <- function(x) {
  if (is.array(x) && length(dim(x)) == 1) return(as.vector(x))
  if (!is.list(x)) return(x)
  if (!identical(names(x)[1], "")) return(lapply(x, decode))
  type <- x[[1]]
  x <- lapply(x[-1], decode)
  switch(type,
    named = structure(x$values, names = as.character(x$names), dropped_rows = x$dropped_rows),
    frame = as_frame(x),
    graph = as_causal_graph(x),
    identification = as_identification(x),
    estimate = as_estimate(x),
    result = structure(lapply(x$fields, as_result_table), class = c(paste0("pybridge_", x$kind), "pybridge_result")),
    linear_model = structure(x, class = "pybridge_linear_model")
  )
}

#' @export
print.pybridge_result <- function(x, ...) print_text(x)

#' @export
tidy.pybridge_result <- function(x, ...) with_broom_names(x[["table"]])

#' @export
as.data.frame.pybridge_result <- function(x, ...) tidy(x)

#' @export
summary.pybridge_result <- function(object, ...) object

#' @export
nobs.pybridge_result <- function(object, ...) or_na(object[["n"]])

# One row, of the fields that hold a single value.
#' @export
glance.pybridge_result <- function(x, ...) {
  single <- Filter(function(field) is.atomic(field) && length(field) == 1, unclass(x))
  with_broom_names(data.frame(single[setdiff(names(single), c("text", "n", "treatment", "benchmark"))], nobs = nobs(x)))
}

nan_to_na <- function(x) {
  if (is.double(x) && anyNA(x)) x[is.nan(x)] <- NA
  x
}

as_frame <- function(x) {
  columns <- lapply(x$columns, function(column) {
    values <- nan_to_na(column$values)
    levels <- as.character(column$levels)
    switch(column$kind,
      number = values,
      logical = as.logical(values),
      text = levels[values],
      factor = factor(levels[values], levels)
    )
  })
  frame <- list2DF(stats::setNames(columns, as.character(x$names)))
  if (length(x$rows) && !anyDuplicated(x$rows)) rownames(frame) <- x$rows
  kind <- x$about[["pybridge"]]
  if (!is.character(kind)) return(structure(frame, declared = x$about[["declared"]]))
  frame <- structure(frame, about = x$about, class = c(paste0("pybridge_", kind), "pybridge_table", "data.frame"))
  if (kind == "distribution") frame else as_result_table(frame) # a distribution's columns are the user's
}

as_causal_graph <- function(x) {
  x <- lapply(x, as.character)
  x[edge_types(x)] <- lapply(x[edge_types(x)], matrix, ncol = 2, dimnames = list(NULL, c("from", "to")))
  structure(x, class = "causal_graph")
}

as_witness <- function(x) {
  if (is.null(x)) return(NULL)
  edges <- matrix(as.character(unlist(x$edges)), ncol = 3, byrow = TRUE, dimnames = list(NULL, c("from", "type", "to")))
  x$edges <- as.data.frame(edges)
  x
}

as_identification <- function(x) {
  x$given <- as.character(x$given)
  x["witness"] <- list(as_witness(x$witness))
  structure(x, class = "pybridge_identification")
}

as_estimate <- function(x) {
  x$table <- list2DF(lapply(x$table, nan_to_na))
  terms <- x$table$term
  x$cov <- structure(nan_to_na(x$cov), dimnames = list(terms, terms))
  named <- lapply(x$table[c("estimate", "std_error")], stats::setNames, terms)
  structure(c(named, lapply(x, as_result_table)), class = "pybridge_estimate")
}
