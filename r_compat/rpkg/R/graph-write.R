# Plain parts, written as each R graph class. r_compat loads this file too.
#
# pybridge/rbridge/graph_parts.py has checked that the class can hold them. The kind is noted on the object,
# since most classes cannot tell a CPDAG from a chain graph.

write_graph <- function(parts, to) {
  parts <- lapply(parts, as.character)
  parts[edge_types(parts)] <- lapply(parts[edge_types(parts)], matrix, ncol = 2)
  if (parts$kind %in% c("pag", "mag") && to == "amat") return(write_marks(parts))
  if (parts$kind == "dag") parts$kind <- NULL
  arrow <- if (nrow(parts$directed)) match(parts$directed[1, ], parts$nodes)
  switch(to,
    amat = structure(t(write_matrix(parts, 1)), class = "amat", type = "cpdag", kind = parts$kind, arrow = rev(arrow)),
    ggm = structure(write_matrix(parts, 10), convention = "ggm", kind = parts$kind, arrow = arrow),
    igraph = ,
    causaleffect = write_igraph(parts),
    graphNEL = write_graph_nel(parts),
    bn = write_bn(parts),
    dagitty = write_dagitty(parts)
  )
}

both_ways <- function(edges) rbind(edges, edges[, 2:1, drop = FALSE])

arcs_of <- function(parts) rbind(parts$directed, both_ways(parts$undirected))

write_matrix <- function(parts, undirected_code) {
  x <- matrix(0, length(parts$nodes), length(parts$nodes), dimnames = list(parts$nodes, parts$nodes))
  x[parts$directed] <- 1
  x[both_ways(parts$undirected)] <- undirected_code
  x[both_ways(parts$bidirected)] <- x[both_ways(parts$bidirected)] + 100
  x
}

# pcalg's codes for the mark at the column's node: 1 is a circle, 2 an arrowhead and 3 a tail.
write_marks <- function(parts) {
  x <- matrix(0, length(parts$nodes), length(parts$nodes), dimnames = list(parts$nodes, parts$nodes))
  codes <- list(directed = 3:2, bidirected = c(2, 2), partially_directed = 1:2, nondirected = c(1, 1))
  for (type in intersect(names(codes), names(parts))) {
    x[parts[[type]][, 2:1, drop = FALSE]] <- codes[[type]][1]
    x[parts[[type]]] <- codes[[type]][2]
  }
  arrows <- rbind(parts$directed, parts$partially_directed)
  structure(x, class = "amat", type = parts$kind, arrow = if (nrow(arrows)) match(arrows[1, ], parts$nodes))
}

write_igraph <- function(parts) {
  need("igraph")
  ends <- rbind(arcs_of(parts), both_ways(parts$bidirected))
  circled <- if (identical(parts$kind, "pag")) list(parts$partially_directed, both_ways(parts$nondirected))
  ends <- do.call(rbind, c(list(ends), circled))
  x <- igraph::make_empty_graph(length(parts$nodes))
  x <- igraph::add_edges(x, match(t(ends), parts$nodes))
  x <- igraph::set_vertex_attr(x, "name", value = parts$nodes)
  if (!is.null(circled)) {
    counts <- c(nrow(parts$directed), 2 * nrow(parts$bidirected), vapply(circled, nrow, 0))
    x <- igraph::set_edge_attr(x, "type", value = rep(c("->", "<->", "o->", "o-o"), counts))
  } else if (nrow(parts$bidirected)) {
    counts <- c(nrow(arcs_of(parts)), 2 * nrow(parts$bidirected))
    x <- igraph::set_edge_attr(x, "description", value = rep(c(NA, "U"), counts))
  }
  for (mark in NODE_MARKS[lengths(parts[NODE_MARKS]) > 0]) {
    x <- igraph::set_vertex_attr(x, mark, value = parts$nodes %in% parts[[mark]])
  }
  if (is.null(parts$kind)) x else igraph::set_graph_attr(x, "kind", parts$kind)
}

write_graph_nel <- function(parts) {
  need("graph")
  barred <- grep("|", parts$nodes, fixed = TRUE, value = TRUE)
  if (length(barred)) abort("GraphError", "A graphNEL cannot hold a name with a bar: ", quoted(barred), ". Rename it.")
  arcs <- arcs_of(parts)
  heads <- split(match(arcs[, 2], parts$nodes), factor(arcs[, 1], parts$nodes))
  x <- graph::graphNEL(parts$nodes, lapply(heads, function(edges) list(edges = edges)), "directed")
  x@graphData$kind <- parts$kind
  x
}

write_bn <- function(parts) {
  need("bnlearn")
  x <- bnlearn::empty.graph(parts$nodes)
  arcs <- structure(arcs_of(parts), dimnames = list(NULL, c("from", "to")))
  structure(bnlearn::`arcs<-`(x, check.cycles = FALSE, value = arcs), kind = parts$kind)
}

write_dagitty <- function(parts) {
  need("dagitty")
  x <- dagitty::dagitty(parts$text)
  lost <- setdiff(parts$nodes, names(x))
  if (length(lost)) abort("GraphError", "dagitty cannot hold the name ", quoted(lost), ". Rename it.")
  structure(x, kind = parts$kind)
}
