# Every R graph class, read into plain parts. r_compat loads this file too.
#
# The parts are character vectors, and an edge list is a two-column matrix. pybridge/rbridge/graphs.py
# makes the graph from them. Slots are read as attributes, so that a saved object needs no package.

NODE_MARKS <- c("hidden", "selected", "treatment", "outcome")
EDGE_MARKS <- c(directed = "->", undirected = "--", bidirected = "<->")
EDGE_TYPES <- names(EDGE_MARKS)
PDAG <- c("dag", "cpdag", "mpdag") # the first of these that fits

graph_parts <- function(x, kind = NULL, convention = NULL) {
  if (!is.null(kind) && !(is.character(kind) && length(kind) == 1)) {
    abort("GraphError", "The kind must be one word, such as 'cpdag'.")
  }
  parts <- read_class(x, convention)
  if (!is.null(kind)) parts$kind <- kind
  parts <- lapply(parts[!vapply(parts, is.null, NA)], utf8)
  if (anyNA(parts, recursive = TRUE)) abort("GraphError", "A name in the graph is NA. Give every node a name.")
  parts
}

# Python takes only valid UTF-8. Other bytes, from a file read in the wrong encoding, are written as <f6>.
utf8 <- function(x) {
  x <- enc2utf8(as.character(x))
  if (all(validUTF8(x))) x else iconv(x, "UTF-8", "UTF-8", sub = "byte")
}

read_class <- function(x, convention) {
  is_a <- function(...) any(c(...) %in% oldClass(x))
  if (is_a("causal_graph")) return(unclass(x)[c("kind", "nodes", EDGE_TYPES, NODE_MARKS)])
  if (is_a("dagitty")) return(list(text = unclass(x), dagitty = "yes", kinds = attr(x, "kind")))
  if (is_a("igraph")) return(read_igraph(x))
  if (is_a("bn")) return(read_bn(x))
  if (is_a("bn.fit")) return(read_parents(names(x), lapply(unclass(x), `[[`, "parents"), "dag"))
  if (is_a("graphNEL", "graphAM")) return(read_bioconductor(x))
  if (is_a("pcAlgo")) return(read_pc(x))
  if (is_a("fciAlgo")) refuse_pag()
  if (is_a("EssGraph", "GaussParDAG")) return(read_ges(x))
  if (!isS4(x) && is.list(x) && "essgraph" %in% names(x)) return(read_ges(x[["essgraph"]]))
  if (is.character(x) && is.null(dim(x))) return(list(text = x))
  if (all(c("from", "to") %in% colnames(x)) && !is.numeric(x) && is.null(convention)) return(read_edge_table(x))
  if (identical(attr(class(x), "package"), "Matrix") || is_a("data.frame")) x <- as.matrix(x)
  if (is.matrix(x)) return(read_matrix(x, convention))
  abort(
    "GraphError", "An object of class ", quoted(class(x)[1]), " is not a graph. Pass text such as 'A -> B', ",
    "or a graph of pcalg, igraph, dagitty, bnlearn, graph or ggm."
  )
}

# The kinds to try, given the one that graph-write.R noted. A CPDAG may since have been oriented further.
noted_kinds <- function(noted, otherwise = NULL) {
  if (is.null(noted)) otherwise else if (identical(noted, "cpdag")) c("cpdag", "mpdag") else noted
}

refuse_pag <- function() {
  abort(
    "GraphError", "This is a PAG or a MAG. Its circle marks and arrows speak of ancestors, not of direct causes, ",
    "and are not supported. Write down an ADMG that you believe, with -> and <->."
  )
}

refuse_conflict <- function(a, b) {
  abort(
    "GraphError", "The edge between ", quoted(a), " and ", quoted(b), " has PC's conflict mark 2: the tests ",
    "directed it both ways, so the fit is no CPDAG. Settle that edge, or fit again with another alpha."
  )
}

read_parents <- function(nodes, parents, kinds) {
  list(nodes = nodes, directed = cbind(unlist(parents), rep(nodes, lengths(parents))), kinds = kinds)
}

read_ges <- function(x) {
  fields <- as.environment(x)
  parents <- lapply(fields$.in.edges, function(positions) fields$.nodes[positions])
  read_parents(fields$.nodes, parents, if (oldClass(x) == "EssGraph") c("cpdag", "mpdag") else "dag")
}

read_pc <- function(x) {
  parts <- read_bioconductor(attr(x, "graph"))
  is_skeleton <- "skeleton" %in% all.names(attr(x, "call")[1])
  parts$kinds <- if (!is_skeleton) "cpdag"
  parts
}

read_bn <- function(x) {
  skeleton_only <- c("mmpc", "si.hiton.pc", "hpc", "chow.liu", "aracne")
  is_skeleton <- isTRUE(x$learning$undirected) || isTRUE(x$learning$algo %in% skeleton_only)
  list(nodes = names(x$nodes), directed = x$arcs, kinds = noted_kinds(attr(x, "kind"), if (!is_skeleton) PDAG))
}

# Weights are ignored, except that 2 in both directions is how pcalg marks a conflict.
read_bioconductor <- function(x) {
  if (oldClass(x) == "graphAM") {
    nodes <- colnames(attr(x, "adjMat"))
    ends <- which(attr(x, "adjMat") != 0, arr.ind = TRUE)
  } else {
    nodes <- attr(x, "nodes")
    heads <- lapply(attr(x, "edgeL"), `[[`, "edges")
    ends <- cbind(rep(match(names(heads), nodes), lengths(heads)), unlist(heads))
  }
  tails <- nodes[ends[seq_len(nrow(ends))]]
  heads <- nodes[ends[-seq_len(nrow(ends))]]
  notes <- attr(attr(x, "edgeData"), "data")
  twos <- names(Filter(function(edge) isTRUE(edge$weight == 2), notes))
  conflicts <- which(paste(tails, heads, sep = "|") %in% twos & paste(heads, tails, sep = "|") %in% twos)
  if (length(conflicts)) refuse_conflict(tails[conflicts[1]], heads[conflicts[1]])
  list(nodes = nodes, directed = c(tails, heads), kinds = noted_kinds(attr(x, "graphData")$kind))
}

igraph_names <- function(x) {
  names <- igraph::vertex_attr(x, "name")
  if (is.null(names)) seq_len(igraph::vcount(x)) else names
}

read_igraph <- function(x) {
  need("igraph")
  nodes <- igraph_names(x)
  ends <- matrix(nodes[igraph::as_edgelist(x, names = FALSE)], ncol = 2)
  types <- rep(if (igraph::is_directed(x)) "->" else "--", nrow(ends))
  stated <- igraph::edge_attr(x, "type")
  types[stated %in% c("--", "<->")] <- stated[stated %in% c("--", "<->")]
  types[igraph::edge_attr(x, "description") %in% "U"] <- "<->"
  if (any(igraph::vertex_attr(x, "description") %in% c("S", "T"))) {
    abort("GraphError", "The graph has causaleffect's selection or transport nodes, which are not supported.")
  }
  marks <- sapply(NODE_MARKS, function(mark) nodes[igraph::vertex_attr(x, mark) %in% TRUE], simplify = FALSE)
  c(list(nodes = nodes, kinds = noted_kinds(igraph::graph_attr(x, "kind"))), by_type(ends, types), marks)
}

by_type <- function(ends, types) lapply(EDGE_MARKS, function(mark) ends[types == mark, ])

read_edge_table <- function(x) {
  x <- lapply(as.data.frame(x), as.character)
  types <- if (is.null(x[["type"]])) rep("->", length(x$from)) else x[["type"]]
  if (!all(types %in% EDGE_MARKS)) {
    abort("GraphError", "The column type holds ", quoted(setdiff(types, EDGE_MARKS)), ". Use ->, -- or <->.")
  }
  c(list(nodes = character()), by_type(cbind(x$from, x$to), types))
}

read_matrix <- function(x, convention) {
  type <- paste(attr(x, "type"), collapse = "")
  if (grepl("pag|mag", type)) refuse_pag()
  noted <- attr(x, "kind")
  from_pcalg <- type %in% c("cpdag", "amat.cpdag")
  if (is.null(convention)) convention <- if (from_pcalg) "pcalg" else attr(x, "convention")
  x <- named_square(x)
  nodes <- as.character(colnames(x))
  at <- which(x != 0 | is.na(x), arr.ind = TRUE)
  here <- x[at]
  back <- x[at[, 2:1, drop = FALSE]]
  is_ggm <- here %in% c(1, 10, 11, 100, 101, 110, 111) & here %/% 10 == back %/% 10
  if (is.null(convention) && isTRUE(all(is_ggm)) && any(here >= 10)) convention <- "ggm"
  if (!isTRUE(convention %in% c("pcalg", "from-to", "ggm"))) {
    abort(
      "GraphError", "State the matrix's convention, since packages read it in opposite directions: 'from-to' or ",
      "'ggm' if a 1 in row A, column B means A -> B, or 'pcalg' if it means B -> A. In R, that is ",
      "causal_graph(matrix, convention = ...)."
    )
  }
  ends <- matrix(nodes[at], ncol = 2)
  odd <- which(!(if (convention == "ggm") is_ggm else here == 1) %in% TRUE)[1]
  if (!is.na(odd)) {
    if (from_pcalg && isTRUE(here[odd] == 2)) refuse_conflict(ends[odd, 1], ends[odd, 2])
    abort(
      "GraphError", "The matrix holds ", here[odd], " in row ", quoted(ends[odd, 1]), ", column ", quoted(ends[odd, 2]),
      ", which is no edge in the convention ", quoted(convention), ". Settle conflict or circle marks first; ",
      "for weights, pass matrix != 0."
    )
  }
  if (convention == "pcalg") ends <- ends[, 2:1, drop = FALSE]
  list(
    nodes = nodes, directed = ends[here %% 10 == 1, ], undirected = ends[here %/% 10 %% 10 == 1, ],
    bidirected = ends[here >= 100, ], kinds = noted_kinds(noted, if (from_pcalg) PDAG)
  )
}

# A bare matrix whose rows follow its columns' names. Without names, the nodes are 1, 2, ...
named_square <- function(x) {
  if (nrow(x) != ncol(x) || !(is.numeric(x) || is.logical(x))) {
    abort(
      "GraphError", "An adjacency matrix is square and holds numbers, but this is a ", nrow(x), " by ", ncol(x), " ",
      typeof(x), " table. The arguments come in the order data, graph, treatment, outcome."
    )
  }
  rows <- rownames(x)
  nodes <- if (!is.null(colnames(x))) colnames(x) else if (!is.null(rows)) rows else seq_len(ncol(x))
  x <- matrix(as.double(x), nrow(x), dimnames = list(NULL, nodes))
  if (is.null(rows) || identical(rows, nodes) || anyDuplicated(nodes)) return(x)
  if (!setequal(rows, nodes)) {
    odd <- c(setdiff(rows, nodes), setdiff(nodes, rows))
    abort("GraphError", "The names of the matrix's rows and columns differ: ", quoted(odd), ".")
  }
  x[match(nodes, rows), , drop = FALSE]
}
