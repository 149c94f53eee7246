test_that("what earlier releases saved opens, prints and plots", {
  files <- Sys.glob(shared_file("stored", "*", "results.rds"))
  expect_gt(length(files), 0)
  for (result in unlist(lapply(files, readRDS), recursive = FALSE)) {
    expect_output(print(result), "\\w")
    shown <- drawn(plot(result))
    if (inherits(result, "pybridge_estimate")) {
      expect_contains(shown, tidy(result)$term)
      expect_contains(drawn(plot(result, "forest")), setdiff(tidy(result)$term, "mean"))
      expect_output(print(summary(result)), result$outcome)
    } else if (is.data.frame(result)) {
      expect_contains(gsub("\n", " ", shown), result$assumes)
    } else {
      expect_contains(shown, c(result[["nodes"]], result[["outcome"]]))
    }
  }
  for (file in Sys.glob(shared_file("stored", "*", "*.graph.txt"))) {
    graph <- read_graph(file)
    expect_contains(drawn(plot(graph)), graph$nodes)
  }
})

test_that("mice pools what earlier releases saved", {
  results <- unlist(lapply(Sys.glob(shared_file("stored", "*", "results.rds")), readRDS), recursive = FALSE)
  for (fit in Filter(function(x) inherits(x, "pybridge_estimate"), results)) {
    pooled <- summary(mice::pool(list(fit, fit)))
    expect_equal(pooled$p.value, tidy(fit)$p.value, tolerance = 0.02)
    expect_gt(min(pooled$df), 10)
  }
})
