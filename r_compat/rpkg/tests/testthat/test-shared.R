test_that("eff2's recorded answers on its example are reproduced", {
  data <- read.csv(shared_file("reference", "ex1_data.csv"))
  amat <- as.matrix(read.csv(shared_file("reference", "ex1_cpdag.csv"), row.names = 1))
  set.seed(1)
  for (query in jsonlite::read_json(shared_file("reference", "ex1_expected.json"))$queries) {
    x <- match(unlist(query$treatment), names(data))
    y <- match(query$outcome, names(data))
    expect_equal(isIdentified(unname(amat), x, y), query$identified)
    if (query$identified) {
      fit <- estimateEffect(data, x, y, unname(amat), bootstrap = TRUE)
      expect_equal(unname(fit$effect), unlist(query$effect), tolerance = 1e-8)
      gap <- abs(sqrt(diag(as.matrix(fit$se.cov))) - unlist(query$bootstrap_se))
      expect_true(all(gap <= 4 * unlist(query$bootstrap_se_sd)))
    }
  }
})

test_that("the Sachs analysis runs from learning the graph to an estimate", {
  skip_if_not_installed("bnlearn")
  d <- read.csv(shared_file("data", "sachs", "observational.csv"))
  learned <- bnlearn::cpdag(bnlearn::hc(d))
  expect_error(g_regression(d, learned, "erk", "akt"), "possible_effects", class = "pybridge_not_identified_error")
  possible <- possible_effects(d, learned, "erk", "akt")
  expect_contains(possible$erk, 0)
  for (row in seq_len(nrow(possible))) {
    known <- orient(learned, possible$assumes[row])
    expect_equal(coef(g_regression(d, known, "erk", "akt"))[["erk"]], possible$erk[row])
  }
  known <- orient(learned, tiers = list("pka", "erk", "akt"))
  expect_warning(fit <- estimate_effect(d, known, "erk", "akt", method = "parametric"), "does not fit")
  expect_equal(coef(fit), coef(lm(akt ~ erk + pka, d))["erk"])
})
