village <- function() {
  set.seed(1)
  units <- data.frame(id = sample(1001:1200), A = rbinom(200, 1, 0.5), Y = rnorm(200))
  ends <- cbind(1:200, c(2:200, 1), c(8:200, 1:7))
  wide <- data.frame(id = units$id, friend1 = units$id[ends[, 2]], friend2 = units$id[ends[, 3]])
  wide$friend2[1:90] <- NA
  ties <- na.omit(data.frame(from = wide$id, to = c(wide$friend1, wide$friend2)))
  list(units = units, wide = wide, ties = ties)
}

fitted_on <- function(data, network, ...) {
  fit <- suppressWarnings(auto_g(data, network, "A", "Y", allocation = 0.6, baseline = 0.4, seed = 1, ...))
  fit$coefficients$estimate
}

test_that("every form of the ties gives the fit of their list", {
  for (package in c("igraph", "network", "Matrix")) skip_if_not_installed(package)
  v <- village()
  expected <- fitted_on(v$units, v$ties, unit = "id", direction = "out")
  statnet <- network::network(data.frame(lapply(v$ties, as.character)))
  igraph <- igraph::graph_from_data_frame(v$ties)
  matrix <- as.matrix(statnet)
  files <- tempfile(fileext = c(".csv", ".gml", ".graphml", ".net"))
  write.csv(matrix, files[1])
  igraph::write_graph(igraph, files[2], "gml", id = 1:200)
  igraph::write_graph(igraph, files[3], "graphml")
  igraph::write_graph(igraph::set_vertex_attr(igraph, "id", value = igraph::V(igraph)$name), files[4], "pajek")
  forms <- c(files, list(
    v$wide, statnet, network::as.edgelist(statnet), network::as.edgelist(statnet, output = "tibble"), igraph,
    as.matrix(statnet, matrix.type = "edgelist"), matrix, Matrix::Matrix(matrix[200:1, ]), table(v$ties),
    as.data.frame(table(v$ties)), read.csv(files[1]), read.csv(files[1], row.names = 1), as.data.frame(matrix)
  ))
  for (ties in forms) expect_equal(fitted_on(v$units, ties, unit = "id", direction = "out"), expected)
  expect_equal(fitted_on(data.frame(v$units, row.names = "id"), statnet, direction = "out"), expected)
})

test_that("weights are used when named, and zeros are no ties or a question", {
  for (package in c("igraph", "network")) skip_if_not_installed(package)
  v <- village()
  ties <- data.frame(lapply(v$ties, as.character), hours = rep_len(0:3, nrow(v$ties)))
  expected <- fitted_on(v$units, ties[ties$hours > 0, ], unit = "id", tie_weight = "hours")
  statnet <- network::network(ties)
  for (form in list(ties, statnet, igraph::graph_from_data_frame(ties))) {
    expect_equal(fitted_on(v$units, form, unit = "id", tie_weight = "hours"), expected)
    expect_error(fitted_on(v$units, form, unit = "id"), 'tie_weight = "hours"', class = "pybridge_data_error")
  }
  expect_equal(fitted_on(v$units, network::as.edgelist(statnet, "hours"), unit = "id", tie_weight = "hours"), expected)
})

test_that("numbers that could mean the wrong rows are refused", {
  skip_if_not_installed("igraph")
  v <- village()
  units <- transform(v$units, id = id - 1000)
  expect_error(fitted_on(units, v$ties - 1001, unit = "id", unknown_ties = "drop"), "offset by 1")
  expect_error(fitted_on(units, v$ties - 1000), 'unit = "id"')
  unnamed <- igraph::graph_from_edgelist(as.matrix(v$ties - 1000))
  expect_error(fitted_on(units, unnamed, unit = "id"), "another order")
  sorted <- data.frame(units[order(units$id), ], row.names = NULL)
  expect_equal(fitted_on(sorted, unnamed), fitted_on(units, v$ties - 1000, unit = "id"))
})
