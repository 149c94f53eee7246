test_that("text, edge lists and tables make the same graph", {
  graph <- causal_graph("A -> B; B -> C")
  expect_identical(causal_graph(directed = list(c("A", "B"), c("B", "C"))), graph)
  expect_identical(causal_graph(directed = data.frame(from = factor(c("A", "B")), to = c("B", "C"))), graph)
  expect_identical(causal_graph(cbind(to = c("B", "C"), from = c("A", "B"))), graph)
  expect_identical(causal_graph(as.data.frame(causal_graph("A <-> B"))), causal_graph("A <-> B"))
  expect_identical(causal_graph(data.frame(Target = c("B", "C"), Source = c("A", "B"))), graph)
  expect_identical(causal_graph(data.frame(v = "A", w = "B", e = "<->", x = NA)), causal_graph("A <-> B"))
  expect_identical(causal_graph(c("A -> B", "B -> C")), graph)
  expect_identical(causal_graph(as.character(graph)), graph)
  expect_equal(edge_set(causal_graph(graph, bidirected = c("A", "C"))), c("A -> B", "A <-> C", "B -> C"))
  expect_output(print(graph), "3 nodes, 2 edges")
  expect_error(causal_graph("A -> B; B -> C; C -> A"), "A -> B -> C -> A", class = "pybridge_graph_error")
})

test_that("a bare matrix must state its convention", {
  m <- matrix(c(0, 1, 0, 0), 2, dimnames = list(c("A", "Y"), c("A", "Y")))
  expect_error(g_regression(D, m, "A", "Y"), "convention", class = "pybridge_graph_error")
  expect_equal(coef(g_regression(D, causal_graph(m, convention = "pcalg"), "A", "Y")), c(A = 3.5))
  expect_equal(coef(g_regression(D, causal_graph(m, convention = "from-to"), "A", "Y")), c(A = 0))
})

test_that("each class goes straight into an estimator", {
  packages <- c(amat = "base", ggm = "base", igraph = "igraph", dagitty = "dagitty", bn = "bnlearn")
  pattern <- cpdag("A -> C; B -> C; A -> D; Z")
  for (to in names(packages)) {
    skip_if_not_installed(packages[[to]])
    expect_equal(coef(g_regression(D, convert_graph(CONFOUNDED, to), "A", "Y")), c(A = 2))
    back <- causal_graph(convert_graph(pattern, to))
    expect_equal(edge_set(back), c("A -- D", "A -> C", "B -> C"))
    expect_setequal(back$nodes, pattern$nodes)
  }
  expect_error(convert_graph("A <-> B", "amat"), "cannot hold", class = "pybridge_graph_error")
})

test_that("a graph that is changed in R is read again", {
  graph <- causal_graph("A -> Y")
  expect_true(identify_effect(graph, "A", "Y")$identified)
  graph$kind <- "admg"
  graph$bidirected <- cbind("A", "Y")
  expect_false(identify_effect(graph, "A", "Y")$identified)
  fit <- structure(list2env(list(.nodes = c("A", "Y"), .in.edges = list(2L, 1L))), class = "EssGraph")
  expect_false(identify_effect(fit, "A", "Y")$identified)
  fit$.in.edges <- list(integer(), 1L)
  expect_true(identify_effect(fit, "A", "Y")$identified)
})

test_that("identification gives a formula or a witness", {
  front_door <- identify_effect("X -> M -> Y; X <-> Y", "X", "Y")
  expect_true(front_door$identified)
  expect_null(front_door$witness)
  expect_match(front_door$estimand, "P(M | X)", fixed = TRUE)
  hidden <- causal_graph("U -> A; U -> Y; A -> Y", hidden = "U", treatment = "A", outcome = "Y")
  expect_equal(edge_set(project(hidden)), c("A -> Y", "A <-> Y"))
  answer <- identify_effect(hidden)
  expect_null(answer$estimand)
  expect_equal(answer$witness$edges$type, c("->", "<->"))
  expect_output(print(answer), "not identified")
  expect_identical(tidy(answer)[c("identified", "estimand")], data.frame(identified = FALSE, estimand = NA_character_))
})

test_that("a graph file is read", {
  path <- tempfile(fileext = ".txt")
  writeLines("A -- B", path)
  expect_identical(read_graph(path, "chain"), causal_graph("A -- B", "chain"))
})

test_that("a path is read as a graph, afresh each time", {
  path <- tempfile(fileext = ".csv")
  expect_error(identify_effect(path, "A", "Y"), basename(path), fixed = TRUE)
  writeLines(c("from,edge_type,to", "A,->,Y"), path)
  expect_true(identify_effect(path, "A", "Y")$identified)
  cat("A,<->,Y\n", file = path, append = TRUE)
  for (graph in list(path, read.csv(path))) expect_false(identify_effect(graph, "A", "Y")$identified)
})

test_that("a graph that lost its directions also loses its noted kind", {
  skip_if_not_installed("igraph")
  x <- convert_graph(cpdag("A -> Y; B -> Y"), "igraph")
  expect_error(causal_graph(igraph::as_undirected(x)), "kind")
})
