#' Direct and spillover effects on a network
#'
#' Auto-g-computation from one observed network (Tchetgen Tchetgen, Fulcher and Shpitser 2021). The terms are
#' `mean`, `direct`, `spillover`, `total` and `overall`.
#'
#' @param data A data frame with a row for each unit, or the path of one.
#' @param network An igraph graph, an adjacency matrix (sparse or dense), a table whose first two columns
#'   are unit ids, or the path of such a table. Named vertices and matrices are matched to the ids; without
#'   names they follow the order of the rows, and ids that number the rows in another order are an error.
#' @param treatment,outcome Names of columns. The treatment has two levels, and the second is "treated".
#' @param covariates Names of columns, for the usual model.
#' @param graph Instead, one unit's graph as text, with `nb(X)` for its neighbours' X.
#' @param unit The column of ids. By default, the row names.
#' @param allocation,baseline The probabilities of treatment to compare. Several allocations give a `curve`.
#' @param method `"pseudolikelihood"` or `"coding"`.
#' @param neighbors `"sum"` or `"mean"`.
#' @param se `"sandwich"`, `"bootstrap"` or `NULL`.
#' @param missing,unknown_ties `"error"` or `"drop"`, for missing values and for ties to units that are not in
#'   the table.
#' @inheritParams g_regression
#' @param precision The sampler runs until its error is under this share of the standard error.
#' @param threads The number of threads. By default, all cores on a large network.
#' @param progress Whether a long run shows its progress.
#' @return An [estimate][pybridge_estimate], with the fitted models in `coefficients`.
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
                   threads = NULL, progress = TRUE, seed = NULL) {
  is_path <- is.character(data) && is.null(dim(data))
  is_igraph <- inherits(network, "igraph")
  if (is_igraph) need("igraph")
  unnamed <- if (is_igraph) !igraph::is_named(network) else is_adjacency(network) && !length(unlist(dimnames(network)))
  if (is.null(unit)) {
    data <- if (is_path) read_data(data) else as.data.frame(data, optional = TRUE)
    ids <- attr(data, "row.names")
    if (is_igraph || !unnamed) check_no_other_ids(data[setdiff(names(data), c(treatment, outcome, covariates))], ids)
    if (is_igraph && unnamed) check_row_order(ids, "The row names", "rownames(data) <- NULL")
    unit <- "(row names)"
    data[[unit]] <- ids
  } else if (unnamed && is.character(unit) && length(unit) == 1) {
    table <- if (is_path) tryCatch(read_data(data), pybridge_error = function(error) NULL) else data
    ids <- if (is.matrix(table)) as.data.frame(table)[[unit]] else if (is.list(table)) table[[unit]]
    check_row_order(ids, paste("The ids in", quoted(unit)), "data$row <- seq_len(nrow(data)) and unit = 'row'")
  }
  # One unit's graph has rules of its own, so its text goes as it is.
  as_text <- is.null(graph) || (is.character(graph) && !is.object(graph))
  text <- if (!as_text) encode_graph(graph) else if (length(graph)) paste(graph, collapse = "\n")
  forward("auto_g", graph = text)
}

# `x` as numbers, if these are distinct and whole.
as_numbering <- function(x) {
  numbers <- function(x) suppressWarnings(as.double(if (is.factor(x)) as.character(x) else x))
  whole <- function(x) isTRUE(all(x == round(x))) && !anyDuplicated(x)
  if (!is.atomic(x) || !length(x) || !is.null(dim(x)) || !whole(numbers(utils::head(x, 50)))) return(NULL)
  x <- numbers(x)
  if (whole(x)) x
}

is_shuffled <- function(x) !is.null(x) && min(x) %in% 0:1 && max(x) - min(x) == length(x) - 1 && is.unsorted(x)

# Unit 7 of a network without names may be the seventh row, or the row with the id 7.
check_row_order <- function(ids, what, remedy) {
  if (!is_shuffled(as_numbering(ids))) return()
  abort(
    "DataError", what, " number the units in another order than the rows, and the network has no names, so it ",
    "may follow either. If it follows the ids, sort the data by them, or name its vertices or rows. If it follows ",
    "the rows, use ", remedy, "."
  )
}

# A tibble renumbers its rows when it is sorted or filtered, so the network's numbers may be those of a column.
check_no_other_ids <- function(columns, rows) {
  if (!is.numeric(rows)) return()
  for (name in names(columns)) {
    ids <- as_numbering(columns[[name]])
    if (is.null(ids) || all(ids == rows)) next
    if (is_shuffled(ids) || (grepl("(^|[._ ])(id|unit|node)$", tolower(name)) && any(ids %in% rows))) {
      abort(
        "DataError", "The column ", quoted(name), " numbers the units differently from the rows, and the network ",
        "may follow either. Pass unit = ", quoted(name), ", or leave that column out if it follows the rows."
      )
    }
  }
}

# Ties go with their weights, and Python says what they mean.
encode_network <- function(x) {
  ties <- function(matrix, names, directed) {
    tagged("ties", matrix = matrix, names = lapply(unname(Filter(length, names)), strings), directed = directed)
  }
  if (inherits(x, "igraph")) {
    need("igraph")
    weights <- igraph::edge_attr(x, "weight")
    if (is.null(weights)) weights <- rep(1, igraph::ecount(x))
    matrix <- encode_entries(igraph::as_edgelist(x, names = FALSE), weights, rep(igraph::vcount(x), 2))
    return(ties(matrix, list(igraph::vertex_attr(x, "name")), igraph::is_directed(x)))
  }
  if (is_adjacency(x)) return(ties(encode_adjacency(x), dimnames(x), TRUE))
  if (is.character(x) && length(x) == 1) return(encode(path.expand(x), "network"))
  if (length(dim(x)) != 2) {
    abort(
      "DataError", "The network, of class ", quoted(class(x)[1]), ", must be an igraph graph, an adjacency matrix or ",
      "a table with two columns of ids. The arguments come in the order data, network, treatment, outcome."
    )
  }
  x <- as.list(as.data.frame(x))
  encode_frame(x[seq_along(x) <= 2 | vapply(x, function(column) is.atomic(column) && is.null(dim(column)), NA)])
}

is_adjacency <- function(x) inherits(x, "Matrix") || (is.matrix(x) && nrow(x) == ncol(x) && nrow(x) > 2)

encode_adjacency <- function(x) {
  if (!is_adjacency(x)) abort("DataError", "The network must be a square adjacency matrix.")
  find <- if (is.matrix(x)) which else Matrix::which
  ends <- find(if (anyNA(x)) x != 0 | is.na(x) else x != 0, arr.ind = TRUE)
  encode_entries(ends, x[ends], dim(x))
}

encode_entries <- function(ends, weights, shape) {
  tagged("adjacency",
    rows = array(as.integer(ends[, 1])), columns = array(as.integer(ends[, 2])), weights = array(as.double(weights)),
    shape = as.list(as.integer(shape))
  )
}
