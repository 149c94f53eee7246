# The R functions that r_compat calls. Users' names and numbers arrive as values, never as code.

# Call one of these functions, and return its error and warnings instead of printing them.
guarded <- function(name, ...) {
  answer <- list(warnings = character())
  keep <- function(warning) {
    answer$warnings <<- c(answer$warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  outcome <- tryCatch(
    list(value = withCallingHandlers(suppressMessages(get(name)(...)), warning = keep)),
    error = function(error) {
      list(error = c(if (inherits(error, "pybridge_error")) error$type else "RError", conditionMessage(error)))
    }
  )
  c(answer, outcome)
}

has_package <- function(package) requireNamespace(package, quietly = TRUE)

# Tables are encoded by data.R, with these in place of its own, since rpy2 reads plain vectors.
as_numpy <- identity
strings <- utf8
scalars <- identity

table_names <- function(x) {
  if (!is.list(x) && !is.matrix(x)) abort("DataError", "The data, of class ", quoted(class(x)[1]), ", are no R table.")
  encode_data(x)$names
}

# What stands in for a table: list(tables), or the parts of a survey design.
richer_data <- function(x) if (!is.null(tables <- imputed_tables(x))) list(tables = tables) else as.list(survey_parts(x))

table_column <- function(x, position) encode_data(x)$fetch(position)

new_matrix <- function(rows, columns) matrix(0, rows, columns)

# list(value, seconds). `value` is evaluated here, on first use.
timed <- function(value) {
  start <- Sys.time()
  list(value = value, seconds = as.numeric(Sys.time() - start, units = "secs"))
}

# eff2 matches by position, and fails on a matrix with names.
eff2_amat <- function(parts) matrix(write_graph(parts, "amat"), length(parts$nodes))

eff2_is_identified <- function(parts, x, y) {
  amat <- eff2_amat(parts)
  timed(eff2::isIdentified(amat, match(x, parts$nodes), match(y, parts$nodes)))
}

eff2_estimate <- function(data, parts, x, y, bootstrap, seed) {
  amat <- eff2_amat(parts)
  if (length(seed)) {
    user <- globalenv()
    before <- user$.Random.seed
    on.exit(if (is.null(before)) rm(".Random.seed", envir = user) else user$.Random.seed <- before)
    set.seed(seed)
  }
  run <- timed(eff2::estimateEffect(data, match(x, parts$nodes), match(y, parts$nodes), amat, bootstrap))
  c(if (bootstrap) run$value else list(effect = run$value), run["seconds"])
}

# causaleffect builds formulas from names, so it is given plain ones.
causaleffect_is_identified <- function(parts, x, y, given) {
  plain <- function(names) sprintf("v%d", match(names, parts$nodes))
  graph <- igraph::set_vertex_attr(write_graph(parts, "causaleffect"), "name", value = plain(parts$nodes))
  timed(tryCatch(
    is.character(causaleffect::causal.effect(plain(y), plain(x), if (length(given)) plain(given), graph, simp = FALSE)),
    error = function(error) if (grepl("not identifiable", tolower(conditionMessage(error)))) FALSE else stop(error)
  ))
}
