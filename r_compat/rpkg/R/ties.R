# Networks and their units on their way to pybridge/rbridge/r_ties.py. Python says what they mean.

hand_over_units <- function(x) list(table = encode_data(x), rows = encode_row_names(c(imputed_tables(x), list(x))[[1]]))

# Nothing for rows that are only counted.
encode_row_names <- function(x) {
  names <- if (is.matrix(x)) rownames(x) else if (is.data.frame(x) && .row_names_info(x) > 0) attr(x, "row.names")
  if (length(names)) encode_frame(list(names = names))
}

hand_over_ties <- function(x) {
  if (inherits(x, "igraph")) return(igraph_ties(x))
  if (inherits(x, "network")) return(statnet_ties(x))
  if (length(dim(x)) == 2 && !is.null(attr(x, "n", TRUE)) && !is.null(attr(x, "vnames", TRUE))) return(edgelist_ties(x))
  if (inherits(x, c("Matrix", "table")) || (is.matrix(x) && !is.character(x) && nrow(x) == ncol(x) && nrow(x) > 2)) {
    return(matrix_ties(x))
  }
  if (is.character(x) && length(x) == 1) return(encode(path.expand(x), "network"))
  if (length(dim(x)) != 2) {
    abort(
      "DataError", "The network, of class ", quoted(class(x)[1]), ", must be an igraph or statnet graph, a matrix, a ",
      "table of ties or a path. The arguments come in the order data, network, treatment, outcome."
    )
  }
  list(form = "table", table = encode_attributes(as.data.frame(x)), rows = encode_row_names(x))
}

# A column of lists goes as text, so that Python can still name it.
encode_attributes <- function(columns) {
  plain <- function(column) {
    if (is.list(column) && all(lengths(column) == 1)) column <- unlist(column)
    if (is.atomic(column) && is.null(dim(column))) column else rep("a list", NROW(column))
  }
  encode_frame(lapply(as.list(columns), plain))
}

graph_ties <- function(ends, attributes, nodes, size, directed, unobserved = 0) {
  ties <- c(list(.tail = as.integer(ends[, 1, drop = TRUE]), .head = as.integer(ends[, 2, drop = TRUE])), attributes)
  list(
    form = "graph", ties = encode_attributes(ties), nodes = encode_attributes(nodes), size = size, directed = directed,
    unobserved = unobserved
  )
}

igraph_ties <- function(x) {
  need("igraph")
  ends <- igraph::as_edgelist(x, names = FALSE)
  graph_ties(ends, igraph::edge_attr(x), igraph::vertex_attr(x), igraph::vcount(x), igraph::is_directed(x))
}

statnet_ties <- function(x) {
  need("network")
  if (network::is.hyper(x)) abort("DataError", "The network is a hypergraph. Give ties between two units.")
  ties <- as.data.frame(x, unit = "edges", name_vertices = FALSE)
  nodes <- as.data.frame(x, unit = "vertices", na.rm = FALSE)
  size <- network::network.size(x)
  graph_ties(ties[1:2], ties[-(1:2)], nodes, size, network::is.directed(x), network::network.naedgecount(x))
}

# statnet's edge lists hold positions, and keep the ids beside them.
edgelist_ties <- function(x) {
  ties <- as.data.frame(if (is.matrix(x)) matrix(unclass(x), nrow(x), ncol(x)) else x)
  if (is.matrix(x) && ncol(x) == 3) names(ties)[3] <- "column 3"
  graph_ties(ties[1:2], ties[-(1:2)], list(name = attr(x, "vnames")), attr(x, "n"), !isFALSE(attr(x, "directed")))
}

matrix_ties <- function(x) {
  find <- if (is.matrix(x)) which else Matrix::which
  ends <- unname(find(if (anyNA(x)) x != 0 | is.na(x) else x != 0, arr.ind = TRUE))
  entries <- list(row = as.integer(ends[, 1]), column = as.integer(ends[, 2]), value = as.double(x[ends]))
  list(
    form = "matrix", entries = encode_frame(entries), shape = as.list(dim(x)), rows = strings(rownames(x)),
    columns = strings(colnames(x))
  )
}
