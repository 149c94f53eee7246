#' Make a causal graph
#'
#' Makes a graph from text, from lists of edges or from any R graph object, and checks it. Every function
#' that takes a `graph` also takes these objects directly; call `causal_graph()` to state a kind or a
#' convention, or to change a part.
#'
#' These classes are read: pcalg's `amat` and the fits of `pc()`, `ges()`, `fci()`, `rfci()` and `lingam()`;
#' `graphNEL` and `graphAM`;
#' `igraph`, with causaleffect's bidirected edges; `dagitty`; bnlearn's `bn` and `bn.fit`; and ggm's
#' matrices. PC's conflict marks, and a PAG's edges of selection bias, are errors.
#'
#' @param x Text such as `"X -> M -> Y; X <-> Y"`, a graph object, an adjacency matrix, or a table of edges
#'   with the columns `from`, `to` and optionally `type`.
#' @param kind `"dag"`, `"admg"`, `"cpdag"`, `"mpdag"`, `"pag"`, `"mag"`, `"chain"` or `"segregated"`. A MAG, or a graph
#'   with undirected edges, must state it, unless its source does.
#' @param convention For a bare matrix: `"from-to"` or `"ggm"` if a 1 in row A, column B is `A -> B`, and
#'   `"pcalg"` if it is `B -> A`.
#' @param nodes,hidden,selected,treatment,outcome Names of all nodes, of those not measured, of those that
#'   decide who is in the sample, and of the default treatment and outcome. They replace those of `x`.
#' @param directed,undirected,bidirected,partially_directed,nondirected The `->`, `--`, `<->`, `o->` and `o-o` edges:
#'   one pair of names, a list of pairs or a two-column table. They replace those of `x`.
#' @param path A file: graph text, dagitty, Tetrad, DOT, GraphML, GML, or a CSV edge list or matrix.
#' @return A list of class `causal_graph`, with `kind`, `nodes`, the three two-column matrices of edges (five in a
#'   PAG), and the marked nodes. `as.character()` gives its text.
#' @examples
#' causal_graph("X -> M -> Y; X <-> Y")
#' causal_graph(directed = list(c("U", "A"), c("U", "Y"), c("A", "Y")), hidden = "U")
#' causal_graph("A -- B; B -- C", kind = "cpdag")
#' causal_graph("A o-> X; B o-> X; X -> Y")
#' @export
causal_graph <- function(x = NULL, kind = NULL, convention = NULL, nodes = NULL, directed = NULL, undirected = NULL,
                         bidirected = NULL, hidden = NULL, selected = NULL, treatment = NULL, outcome = NULL,
                         partially_directed = NULL, nondirected = NULL) {
  forward("make_graph", graph = if (!is.null(x)) encode_graph(x, kind, convention), except = c("x", "convention"))
}

#' @rdname causal_graph
#' @export
read_graph <- function(path, kind = NULL, convention = NULL) forward("read_graph")

#' Write a graph in another package's class
#'
#' Names, isolated nodes, directions and the kind survive. Edges, hidden nodes or selected nodes that the
#' class cannot hold are an error.
#'
#' @param graph A [causal_graph()], or anything that it reads.
#' @param to `"igraph"`, `"amat"` (pcalg's), `"graphNEL"`, `"dagitty"`, `"bn"`, `"ggm"` or `"causaleffect"`.
#'   A PAG or MAG fits `"igraph"`, `"amat"` and `"dagitty"`.
#' @return An object of that class. `to_dot()` gives text for Graphviz.
#' @examples
#' convert_graph("X -> M -> Y; X <-> Y", "ggm")
#' @export
convert_graph <- function(graph, to) {
  parts <- forward("parts_for")
  write_graph(parts, to)
}

#' @rdname convert_graph
#' @export
to_dot <- function(graph) forward("Graph.to_dot", self = "graph")

#' Derive one graph from another
#'
#' `cpdag()` gives what observational data alone can tell of a DAG. `project()` takes hidden nodes out and
#' leaves bidirected edges. `orient()` adds background knowledge to a CPDAG or MPDAG, with all that follows
#' from it; knowledge that contradicts the graph is an error.
#'
#' @inheritParams convert_graph
#' @param required,forbidden Arrows: text such as `"A -> B; C -> B"`, one pair of names, a list of pairs or a
#'   two-column table.
#' @param tiers A list of groups of nodes, earliest first.
#' @return A [causal_graph()].
#' @examples
#' cpdag("A -> B -> C")
#' orient(cpdag("A -> B -> C"), required = "A -> B")
#' project(causal_graph("U -> A; U -> Y; A -> Y", hidden = "U"))
#' @export
cpdag <- function(graph) forward("Graph.cpdag", self = "graph")

#' @rdname cpdag
#' @export
project <- function(graph) forward("Graph.project", self = "graph")

#' @rdname cpdag
#' @export
orient <- function(graph, required = NULL, forbidden = NULL, tiers = NULL) forward("Graph.orient", self = "graph")

#' @export
as.character.causal_graph <- function(x, ...) call_python("graph_text", graph = encode_graph(x))

#' @export
print.causal_graph <- function(x, ...) {
  edges <- sum(vapply(x[edge_types(x)], nrow, 0))
  cat("<causal_graph: ", length(x$nodes), " nodes, ", edges, " edges>\n", sep = "")
  lines <- strsplit(as.character(x), "\n")[[1]]
  writeLines(if (length(lines) > 60) c(lines[1:50], "...") else lines)
  invisible(x)
}

#' @export
as.data.frame.causal_graph <- function(x, ...) {
  edges <- do.call(rbind, x[edge_types(x)])
  type <- rep(unname(EDGE_MARKS[edge_types(x)]), vapply(x[edge_types(x)], nrow, 0))
  data.frame(from = edges[, 1], type = type, to = edges[, 2], row.names = NULL)
}
