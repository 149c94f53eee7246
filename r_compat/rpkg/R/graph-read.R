# Every R graph class, read into plain parts. r_compat loads this file too.
#
# The parts are character vectors, and an edge list is a two-column matrix. pybridge/rbridge/graph_parts.py
# makes the graph from them. Slots are read as attributes, so that a saved object needs no package.

NODE_MARKS <- c("hidden", "selected", "treatment", "outcome")
EDGE_MARKS <- c(directed = "->", undirected = "--", bidirected = "<->", partially_directed = "o->", nondirected = "o-o")
EDGE_TYPES <- names(EDGE_MARKS)[1:3] # every graph has these lists, and a PAG the others too
PDAG <- c("dag", "cpdag", "mpdag") # the first of these that fits

edge_types <- function(x) intersect(names(EDGE_MARKS), names(x))

graph_parts <- function(x, kind = NULL, convention = NULL) {
  if (!is.null(kind) && !(is.character(kind) && length(kind) == 1)) {
    abort("GraphError", "The kind must be one word, such as 'cpdag'.")
  }
  parts <- read_class(x, convention, kind)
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

read_class <- function(x, convention, kind = NULL) {
  is_a <- function(...) any(c(...) %in% oldClass(x))
  if (is_a("causal_graph")) return(unclass(x)[c("kind", "nodes", edge_types(x), NODE_MARKS)])
  if (is_a("dagitty")) return(list(text = unclass(x), dagitty = "yes", kinds = attr(x, "kind")))
  if (is_a("igraph")) return(read_igraph(x))
  if (is_a("bn")) return(read_bn(x))
  if (is_a("bn.fit")) return(read_parents(names(x), lapply(unclass(x), `[[`, "parents"), "dag"))
  if (is_a("graphNEL", "graphAM")) return(read_bioconductor(x))
  if (is_a("pcAlgo")) return(read_pc(x))
  if (is_a("fciAlgo")) return(read_marks(attr(x, "amat"), "pag"))
  if (is_a("LINGAM")) return(read_lingam(t(x$Bpruned != 0)))
  if (is_a("EssGraph", "GaussParDAG")) return(read_ges(x))
  if (!isS4(x) && is.list(x) && "essgraph" %in% names(x)) return(read_ges(x[["essgraph"]]))
  if (is.character(x) && is.null(dim(x))) return(list(text = x))
  if (length(end_columns(x)) && !is.numeric(x) && is.null(convention)) return(read_edge_table(x))
  if (identical(attr(class(x), "package"), "Matrix") || is_a("data.frame")) x <- as.matrix(x)
  if (is.matrix(x)) return(read_matrix(x, convention, kind))
  abort(
    "GraphError", "An object of class ", quoted(class(x)[1]), " is not a graph. Pass text such as 'A -> B', ",
    "or a graph of pcalg, igraph, dagitty, bnlearn, graph or ggm."
  )
}

# The kinds to try, given the one that graph-write.R noted. A CPDAG may since have been oriented further.
# It writes only directed objects, so the note on an undirected one is left over from before.
noted_kinds <- function(noted, otherwise = NULL) {
  if (is.null(noted)) otherwise else if (identical(noted, "cpdag")) c("cpdag", "mpdag") else noted
}

refuse_conflict <- function(a, b) {
  abort(
    "GraphError", "The edge between ", quoted(a), " and ", quoted(b), " has PC's conflict mark 2: the tests ",
    "directed it both ways, so the fit is no CPDAG. Settle that edge, or fit again with ",
    "solve.confl = FALSE and u2pd = \"retry\", or with another alpha."
  )
}

refuse_convention <- function(cause = NULL) {
  abort(
    "GraphError", cause, "State the matrix's convention, since packages read it in opposite directions: 'from-to' ",
    "or 'ggm' if a 1 in row A, column B means A -> B, or 'pcalg' if it means B -> A. In R, that is ",
    "causal_graph(matrix, convention = ...)."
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
  if (is_pc_skeleton(x, parts)) parts$kinds <- NULL else parts[c("kinds", "search")] <- list(c("cpdag", "mpdag"), "pc")
  parts
}

# pc() and skeleton() give one class. The call tells them apart, unless it was made under another name.
is_pc_skeleton <- function(x, parts) {
  called <- attr(x, "call")[[1]]
  if (is.function(called)) return(!"u2pd" %in% names(formals(called)))
  if (any(c("pc", "skeleton") %in% all.names(called))) return("skeleton" %in% all.names(called))
  ends <- matrix(match(parts$directed, parts$nodes), ncol = 2)
  joined <- matrix(FALSE, length(parts$nodes), length(parts$nodes))
  joined[ends] <- TRUE
  isSymmetric(joined) && has_collider(joined, attr(x, "sepset"))
}

# Whether pc() would direct some edge. If not, the skeleton is the CPDAG.
has_collider <- function(joined, sepsets) {
  apart <- which(joined %*% joined > 0 & !joined & upper.tri(joined), arr.ind = TRUE)
  collides <- function(a, b) !all(which(joined[a, ] & joined[b, ]) %in% c(sepsets[[a]][[b]], sepsets[[b]][[a]]))
  any(unlist(Map(collides, apart[, 1], apart[, 2])))
}

read_bn <- function(x) {
  skeleton_only <- c("mmpc", "si.hiton.pc", "hpc", "chow.liu", "aracne")
  is_skeleton <- isTRUE(x$learning$undirected) || isTRUE(x$learning$algo %in% skeleton_only)
  list(nodes = names(x$nodes), directed = x$arcs, kinds = if (!is_skeleton) noted_kinds(attr(x, "kind"), PDAG))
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
  twos <- if (2 %in% unlist(notes, use.names = FALSE)) names(Filter(function(edge) isTRUE(edge$weight == 2), notes))
  conflicts <- which(paste(tails, heads, sep = "|") %in% twos & paste(heads, tails, sep = "|") %in% twos)
  if (length(conflicts)) refuse_conflict(tails[conflicts[1]], heads[conflicts[1]])
  about <- attr(x, "graphData")
  kinds <- if (!identical(about$edgemode, "undirected")) noted_kinds(about$kind)
  list(nodes = nodes, directed = c(tails, heads), kinds = kinds)
}

igraph_names <- function(x) {
  names <- igraph::vertex_attr(x, "name")
  if (is.null(names)) seq_len(igraph::vcount(x)) else names
}

read_igraph <- function(x) {
  need("igraph")
  nodes <- igraph_names(x)
  ends <- matrix(nodes[igraph::as_edgelist(x, names = FALSE)], ncol = 2)
  if (any(igraph::vertex_attr(x, "description") %in% c("S", "T"))) {
    abort("GraphError", "The graph has causaleffect's selection or transport nodes, which are not supported.")
  }
  directed <- igraph::is_directed(x)
  about_nodes <- igraph::vertex_attr(x)
  c(
    list(nodes = nodes, ends = ends, form = if (directed) "directed" else "undirected"),
    list(kinds = if (directed) noted_kinds(igraph::graph_attr(x, "kind"))),
    attribute_parts(igraph::edge_attr(x), "edge"), attribute_parts(about_nodes[names(about_nodes) != "name"], "node")
  )
}

# Python decides what attributes mean. Numbers other than 0 to 3, such as weights, mark nothing.
attribute_parts <- function(columns, of) {
  columns <- Filter(function(x) is.null(dim(x)) && (!is.numeric(x) || all(x %in% c(0:3, NA))), columns)
  cells <- trimws(utf8(unlist(lapply(columns, as.character), use.names = FALSE)))
  stats::setNames(list(names(columns), replace(cells, is.na(cells), "")), paste0(of, c("_keys", "_cells")))
}

# The names of an edge list's two ends, in lower case. dagitty::edges() calls them v and w.
end_columns <- function(x) {
  pairs <- list(c("from", "to"), c("source", "target"), c("parent", "child"), c("cause", "effect"), c("v", "w"))
  has_names <- is.character(x) || (is.data.frame(x) && !all(vapply(x, function(v) is.numeric(v) || is.logical(v), NA)))
  Find(function(pair) all(pair %in% tolower(colnames(x))), if (has_names) pairs else pairs[1])
}

read_edge_table <- function(x) {
  pair <- end_columns(x)
  x <- as.list(as.data.frame(x))
  is_end <- tolower(names(x)) %in% pair
  if (sum(is_end) > 2) abort("GraphError", "The edge list has several columns ", quoted(pair), ". Keep one of each.")
  ends <- unlist(lapply(x[match(pair, tolower(names(x)))], as.character), use.names = FALSE)
  x <- lapply(x, function(v) if (is.numeric(v) && 0 %in% v && !all(v %in% 0:3)) 2 * (v != 0) else v) # keeps weights of 0
  c(list(nodes = character(), ends = ends, form = "table"), attribute_parts(x[!is_end], "edge"))
}

# t() keeps a matrix's attributes, so graph-write.R notes the cell of one arrow. NA if it noted none.
is_as_written <- function(x) {
  cell <- attr(x, "arrow")
  if (is.null(cell)) NA else isTRUE(x[cell[1], cell[2]] %% 10 == 1 && x[cell[2], cell[1]] %% 10 == 0)
}

read_matrix <- function(x, convention, kind = NULL) {
  type <- paste(attr(x, "type"), collapse = "")
  if (grepl("pag|mag", type)) {
    # pcalg calls lingam's DAG a PAG too, but there an edge has no entry at its tail.
    is_dag <- is.logical(x) || (all(x %in% 0:1) && any(x == 1) && nrow(x) == ncol(x) && all(x * t(unclass(x)) == 0))
    if (is_dag) return(read_lingam(x))
    if (is_transposed_pag(x)) abort("GraphError", "The matrix was transposed or changed after pybridge wrote it.")
    return(read_marks(x, if (grepl("mag", type)) "mag" else "pag"))
  }
  if (isTRUE(tolower(kind) %in% c("pag", "mag"))) {
    if (!is.null(convention) && !identical(convention, "pcalg")) {
      abort("GraphError", "The matrix of a PAG or MAG holds pcalg's codes for marks. State the convention 'pcalg'.")
    }
    return(read_marks(x, kind))
  }
  noted <- attr(x, "kind")
  from_pcalg <- type %in% c("cpdag", "amat.cpdag")
  if (is.null(convention) && isFALSE(is_as_written(x))) {
    refuse_convention("The matrix was transposed or changed after pybridge wrote it. ")
  }
  if (is.null(convention)) convention <- if (from_pcalg) "pcalg" else attr(x, "convention")
  x <- named_square(x)
  nodes <- as.character(colnames(x))
  at <- which(x != 0 | is.na(x), arr.ind = TRUE)
  here <- x[at]
  back <- x[at[, 2:1, drop = FALSE]]
  is_ggm <- here %in% c(1, 10, 11, 100, 101, 110, 111) & here %/% 10 == back %/% 10
  if (is.null(convention) && isTRUE(all(is_ggm)) && any(here >= 10)) convention <- "ggm"
  if (!isTRUE(convention %in% c("pcalg", "from-to", "ggm"))) {
    refuse_convention(if (any(here %in% 2:3)) "For the matrix of fci(), state kind = \"pag\", or pass the fit itself. ")
  }
  ends <- matrix(nodes[at], ncol = 2)
  odd <- which(!(if (convention == "ggm") is_ggm else here == 1) %in% TRUE)[1]
  if (!is.na(odd)) {
    if (from_pcalg && isTRUE(here[odd] == 2)) refuse_conflict(ends[odd, 1], ends[odd, 2])
    abort(
      "GraphError", "The matrix holds ", here[odd], " in row ", quoted(ends[odd, 1]), ", column ", quoted(ends[odd, 2]),
      ", which is no edge in the convention ", quoted(convention), ". For pcalg's PAG, state the kind 'pag'. ",
      "Settle conflict marks first; for weights, pass matrix != 0."
    )
  }
  if (convention == "pcalg") ends <- ends[, 2:1, drop = FALSE]
  list(
    nodes = nodes, directed = ends[here %% 10 == 1, ], undirected = ends[here %/% 10 %% 10 == 1, ],
    bidirected = ends[here >= 100, ], kinds = noted_kinds(noted, if (from_pcalg) PDAG),
    search = if (from_pcalg && is.null(attr(x, "arrow"))) "pc"
  )
}

is_transposed_pag <- function(x) {
  cell <- attr(x, "arrow")
  !is.null(cell) && !isTRUE(x[cell[1], cell[2]] == 2 && x[cell[2], cell[1]] != 2)
}

# pcalg's matrix of a PAG or MAG, whose cell holds the mark at the column's node.
read_marks <- function(x, kind) {
  x <- named_square(x)
  nodes <- as.character(colnames(x))
  at <- which(x != 0 | is.na(x), arr.ind = TRUE)
  here <- match(x[at], 1:3)
  back <- match(x[at[, 2:1, drop = FALSE]], 1:3)
  odd <- at[is.na(here) | is.na(back), , drop = FALSE]
  if (nrow(odd)) {
    abort(
      "GraphError", "The matrix holds ", x[odd][1], " in row ", quoted(nodes[odd[1, 1]]), ", column ",
      quoted(nodes[odd[1, 2]]), ", and ", t(x)[odd][1], " opposite. In a PAG or MAG both ends of an edge have a ",
      "mark: 1 for a circle, 2 for an arrowhead or 3 for a tail."
    )
  }
  types <- sprintf("%s-%s", c("o", "<", "-")[back], c("o", ">", "-")[here])
  list(nodes = nodes, ends = nodes[at], form = "directed", edge_keys = "type", edge_cells = types, kinds = kind)
}

read_lingam <- function(x) {
  x <- named_square(x)
  nodes <- as.character(colnames(x))
  list(nodes = nodes, directed = nodes[which(x != 0, arr.ind = TRUE)], kinds = "dag")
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
