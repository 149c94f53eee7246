# Arguments on their way to pybridge/rbridge/from_r.py.

# The type is the one element without a name.
tagged <- function(.type, ...) list(.type, ...)

# A list of strings stays a list in Python, whatever its length.
strings <- function(x) as.list(utf8(x))

encode_argument <- function(name, value) {
  switch(name,
    data = encode_data(value),
    graph = encode_graph(value),
    model = encode_model(value),
    directed = ,
    undirected = ,
    bidirected = ,
    partially_directed = ,
    nondirected = ,
    required = ,
    forbidden = encode_edges(value, name),
    models = encode_models(value),
    network = hand_over_ties(value),
    seed = if (is.null(value)) draw_seed() else encode(value, name),
    path = if (is.character(value)) encode(path.expand(value), name) else encode(value, name),
    # Names on these mean nothing.
    allocation = ,
    contrast = ,
    among = ,
    log_odds = ,
    treated = ,
    treatment = ,
    outcome = ,
    nodes = ,
    discrete = ,
    using = ,
    exclude = ,
    mediators = ,
    at = ,
    times = ,
    outcome_range = ,
    covariates = encode(unname(value), name),
    tiers = encode(lapply(unname(value), unname), name),
    encode(value, name)
  )
}

# R's generator seeds Python's, so that set.seed() works and forked workers differ.
draw_seed <- function() sample.int(.Machine$integer.max, 1)

# Anything named becomes a dict, a single value a scalar, and other vectors lists.
encode <- function(x, name) {
  if (is.null(x) || inherits(x, "python.builtin.object")) return(x)
  if (!is.list(x) && !is.atomic(x)) {
    abort("QueryError", "`", name, "` cannot be a ", class(x)[1], ". Pass names or values.")
  }
  if (is.atomic(x) && anyNA(x)) abort("QueryError", "`", name, "` holds NA. Remove it.")
  if (!is.null(names(x)) && (!all(nzchar(names(x))) || anyDuplicated(names(x)))) {
    abort("QueryError", "Give each element of `", name, "` a name of its own, or name none.")
  }
  if (is.list(x) || length(x) != 1 || !is.null(names(x))) return(lapply(x, encode, name))
  if (is.character(x) || is.factor(x)) utf8(x) else as.vector(x)
}

# One pair, a list of pairs or a table with two columns; for orient(), also text such as "A -> B".
encode_edges <- function(x, name) {
  is_text <- is.character(x) && is.null(dim(x)) && length(x) > 0 && all(grepl("->|<-", x) | !nzchar(x))
  if (is_text && name %in% c("required", "forbidden")) return(encode(paste(x, collapse = "\n"), name))
  if (is.data.frame(x)) x <- do.call(cbind, lapply(x, as.character))
  if (is.matrix(x)) x <- asplit(x, 1)
  if (is.atomic(x) && length(x)) x <- list(x)
  if (!is.null(x)) lapply(unname(x), function(pair) encode(as.vector(pair), name))
}

# Formulas go as text.
encode_models <- function(x) {
  as_text <- function(model) {
    if (!inherits(model, "formula")) return(model)
    if ("." %in% all.vars(model)) {
      abort("QueryError", "In a formula, . stands for every column, and the graph may allow fewer. Name the variables.")
    }
    deparse1(model, control = NULL)
  }
  if (inherits(x, "formula")) x <- list(x)
  if (!is.null(x)) encode(lapply(x, as_text), "models")
}

encode_graph <- function(x, kind = NULL, convention = NULL) {
  if (is_graph_file(x)) return(held_graph(read_graph(x, kind, convention))$pointer)
  held_graph(x, kind, convention)$pointer
}

# One string that names a file, or is plainly meant to.
is_graph_file <- function(x) {
  if (!is.character(x) || length(x) != 1 || is.na(x) || inherits(x, "dagitty") || nchar(x, "bytes") > 1000) return(FALSE)
  meant <- "^[^<>;\n]+[.](csv|tsv|txt|xlsx|dot|gv|gml|graphml|dagitty)$"
  utils::file_test("-f", x) || (grepl(meant, x, TRUE, useBytes = TRUE) && !grepl("--", x, useBytes = TRUE))
}

# Python keeps the last graph, so that many queries on one graph build it once. Gives its `pointer` and `nodes`.
held_graph <- function(x, kind = NULL, convention = NULL) {
  # Matrices are compared as they are. Other objects may change in place, so their parts are compared.
  is_value <- is.matrix(x) && !isS4(x) || identical(oldClass(x), "causal_graph")
  key <- if (is_value) list(x, kind, convention) else graph_parts(x, kind, convention)
  if (!identical(key, session$held$key)) {
    parts <- if (is_value) graph_parts(x, kind, convention) else key
    pointer <- call_python("hold", graph = c(tagged("graph"), lapply(parts, as.list)))
    session$held <- list(key = key, nodes = parts$nodes, pointer = pointer)
  }
  session$held
}

encode_model <- function(x) {
  if (!inherits(x, "pybridge_linear_model")) abort("QueryError", "`model` must come from linear_model().")
  edges <- x$coefficients
  tagged("linear_model",
    graph = encode_graph(x$graph), tails = strings(edges$from), heads = strings(edges$to),
    coefficients = as.list(edges$coefficient), variances = as.list(x$variances), errors = x$errors
  )
}
