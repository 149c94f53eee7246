study <- function() {
  skip_if_not_installed("Matrix")
  network <- random_network(600, seed = 1)
  set.seed(1)
  units <- data.frame(id = paste0("u", 1:600), A = rbinom(600, 1, 0.5))
  units$Y <- auto_logistic(network, units$A - 1, 0.3)
  list(units = units, network = network, ends = Matrix::which(Matrix::triu(network) != 0, arr.ind = TRUE))
}

fit_on <- function(data, network, ...) auto_g(data, network, "A", "Y", allocation = 0.7, baseline = 0.3, seed = 1, ...)

test_that("every form of a network gives the same fit, which is glm()'s", {
  skip_if_not_installed("igraph")
  s <- study()
  expected <- fit_on(s$units, s$network)
  sums <- function(x) as.vector(s$network %*% x)
  reference <- glm(Y ~ A + sums(A) + sums(Y), binomial, s$units)
  expect_equal(sort(expected$coefficients$estimate), sort(unname(coef(reference))), tolerance = 1e-6)

  order <- 600:1
  named <- s$network[order, order]
  dimnames(named) <- rep(list(s$units$id[order]), 2)
  ties <- data.frame(from = factor(s$units$id[s$ends[, 1]]), to = s$units$id[s$ends[, 2]])
  by_row <- list(
    Matrix::forceSymmetric(s$network), as.matrix(s$network), s$ends, igraph::graph_from_edgelist(s$ends, FALSE)
  )
  by_id <- list(named, ties, igraph::graph_from_data_frame(ties[nrow(ties):1, ], FALSE))
  for (network in by_row) expect_equal(tidy(fit_on(s$units, network)), tidy(expected))
  for (network in by_id) {
    expect_equal(tidy(fit_on(s$units, network, unit = "id")), tidy(expected))
    expect_equal(tidy(fit_on(data.frame(s$units, row.names = "id"), network)), tidy(expected))
    expect_error(fit_on(s$units, network), "not in the table", class = "pybridge_data_error")
  }
  expect_equal(fit_on(s$units, by_id[[3]], unit = "id")$diagnostics$network$one_way, 0)
  expect_error(fit_on(s$units[-1, ], s$network), "shape", class = "pybridge_data_error")
})

test_that("a unit graph, a curve and its picture", {
  s <- study()
  graph <- c("A -> M; nb(A) -> M; M -- nb(M)", "M -> Y; nb(A) -> Y; A <-> Y")
  fit <- auto_g(mediator_study(s$network), s$network, "A", "Y", graph = graph, allocation = c(0.3, 0.5), baseline = 0.4)
  expect_named(coef(fit), c("mean", "direct", "spillover", "total", "overall"))
  expect_equal(nrow(fit$curve), 10)
  expect_contains(drawn(plot(fit)), c("spillover", "allocation"))
  expect_false("mean" %in% drawn(plot(fit, terms = "direct")))
  expect_error(fit_on(s$units, s$network, graph = "A -> Y; A <-> Y"), class = "pybridge_not_identified_error")
})

test_that("forked workers run the sampler after the parent has run it on threads", {
  skip_on_os("windows")
  skip_if_not_installed("Matrix")
  network <- random_network(2500, seed = 1)
  units <- mediator_study(network, seed = 1)
  run <- function(i) coef(fit_on(units, network, threads = 2))
  expected <- run()
  expect_equal(parallel::mclapply(1:2, run, mc.cores = 2), list(expected, expected))
})

test_that("sorted rows are matched by id or refused", {
  skip_if_not_installed("igraph")
  s <- study()
  units <- transform(s$units, id = 1:600)
  sorted <- units[order(units$Y), ]
  renumbered <- data.frame(sorted, row.names = NULL) # as a tibble is
  unnamed <- igraph::make_graph(c(t(s$ends)), 600, directed = FALSE)
  for (network in list(unnamed, s$network)) expect_error(fit_on(sorted, network, unit = "id"), "another order")
  expect_error(fit_on(sorted, unnamed), "another order")
  for (network in list(unnamed, s$ends)) expect_error(fit_on(renumbered, network), "unit = 'id'")
  expect_error(fit_on(data.frame(units[-1, ], row.names = NULL), s$ends, unknown_ties = "drop"), "unit = 'id'")
  fits <- list(fit_on(units, unnamed, unit = "id"), fit_on(sorted, s$ends), fit_on(renumbered, s$ends, unit = "id"))
  for (fit in fits[-1]) expect_equal(fit$coefficients$estimate, fits[[1]]$coefficients$estimate)
})

test_that("weights are counted, with names or without", {
  s <- study()
  named <- 2 * as.matrix(s$network)
  dimnames(named) <- list(1:600, 1:600)
  for (network in list(2 * s$network, named)) {
    fit <- fit_on(s$units, network)
    expect_equal(fit$diagnostics$network$weighted, sum(s$network))
    expect_output(print(fit), "count as plain ties")
  }
})

test_that("a tie of weight 0 is no tie, in every form", {
  skip_if_not_installed("igraph")
  s <- study()
  ties <- data.frame(from = s$ends[, 1], to = s$ends[, 2], weight = rep_len(c(0, 1, 2), nrow(s$ends)))
  expected <- fit_on(s$units, ties[ties$weight > 0, 1:2])
  unnamed <- igraph::set_edge_attr(igraph::make_graph(c(t(s$ends)), 600, directed = FALSE), "weight", value = ties$weight)
  for (network in list(ties, unnamed, igraph::graph_from_data_frame(ties, FALSE))) {
    fit <- fit_on(s$units, network)
    expect_equal(tidy(fit), tidy(expected))
    expect_equal(fit$diagnostics$network[c("weighted", "zero_weight")], list(weighted = 300, zero_weight = 300))
  }
  for (entry in c(NA, -1)) {
    s$network[1, 2] <- entry
    expect_error(fit_on(s$units, s$network), "missing or negative", class = "pybridge_data_error")
  }
})

test_that("an error holds its remedy, as R spells it", {
  s <- study()
  s$units$Y[1] <- NA
  error <- expect_error(fit_on(s$units, s$network), 'missing = "drop"')
  expect_equal(error$remedy, list(list(keyword = "missing", value = "drop", code = 'missing = "drop"')))
  expect_error(fit_on(s$units, s$network, se = "none"), "'bootstrap', NULL")
})
