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
  forward("auto_g", graph = text, weighted = count_weights(network))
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

# Weights are not used, and the result says how many there were.
count_weights <- function(x) {
  if (inherits(x, "igraph")) return(sum(igraph::edge_attr(x, "weight") != 1, na.rm = TRUE))
  if (is_adjacency(x)) sum(x != 0) - sum(x == 1) else 0
}

encode_network <- function(x) {
  if (inherits(x, "igraph")) {
    need("igraph")
    ends <- igraph::as_edgelist(x, names = FALSE)
    if (!igraph::is_directed(x)) ends <- rbind(ends, ends[ends[, 1] != ends[, 2], 2:1])
    return(encode_positions(ends, rep(igraph::vcount(x), 2), rep(list(igraph::vertex_attr(x, "name")), 2)))
  }
  if (is_adjacency(x)) return(encode_adjacency(x, dimnames(x)))
  if (is.character(x) && length(x) == 1) return(encode(path.expand(x), "network"))
  if (length(dim(x)) != 2 || ncol(x) < 2) {
    abort(
      "DataError", "The network, of class ", quoted(class(x)[1]), ", must be an igraph graph, an adjacency matrix or ",
      "a table with two columns of ids. The arguments come in the order data, network, treatment, outcome."
    )
  }
  x <- as.data.frame(x)
  if (ncol(x) >= nrow(x) && nrow(x) > 3 && all(unlist(x[-1]) %in% 0:1)) {
    abort("DataError", "The network looks like an adjacency matrix, not a list of ties. Pass it through as.matrix().")
  }
  tagged("ties", tails = encode_column(x[[1]]), heads = encode_column(x[[2]]))
}

is_adjacency <- function(x) inherits(x, "Matrix") || (is.matrix(x) && nrow(x) == ncol(x) && nrow(x) > 2)

encode_adjacency <- function(x, names = NULL) {
  if (!is_adjacency(x) || anyNA(x) || min(x) < 0) {
    abort("DataError", "An adjacency matrix must be square, with 1 for a tie and 0 for none: no NA, nothing negative.")
  }
  ends <- if (is.matrix(x)) which(x != 0, arr.ind = TRUE) else Matrix::which(x != 0, arr.ind = TRUE)
  encode_positions(ends, dim(x), names)
}

# Ties between positions: they are matched by `names` where there are any, and else follow the table's rows.
encode_positions <- function(ends, shape, names) {
  tails <- as.integer(ends[, 1])
  heads <- as.integer(ends[, 2])
  names <- Filter(length, names)
  if (!length(names)) {
    return(tagged("adjacency", rows = array(tails), columns = array(heads), shape = as.list(as.integer(shape))))
  }
  repeated <- names[[1]][duplicated(names[[1]])]
  if (length(repeated)) abort("DataError", "The network names ", quoted(repeated), " twice. Give each unit one id.")
  ids <- function(positions, names) encode_column(structure(positions, levels = as.character(names), class = "factor"))
  tagged("ties", tails = ids(tails, names[[1]]), heads = ids(heads, names[[length(names)]]))
}
