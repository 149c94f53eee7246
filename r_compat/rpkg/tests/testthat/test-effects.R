test_that("formulas give what lm() and predict() give", {
  set.seed(1)
  d <- data.frame(age.years = runif(300, 20, 60), `blood group` = sample(letters[1:3], 300, TRUE), check.names = FALSE)
  d$A <- rbinom(300, 1, 0.5)
  d$Y <- d$A * d$age.years / 10 + (d$age.years / 20)^2 + rnorm(300)
  graph <- causal_graph('age.years -> A; age.years -> Y; "blood group" -> A; "blood group" -> Y; A -> Y')
  formulas <- c(
    Y ~ A * age.years + I(age.years^2) + `blood group`, Y ~ factor(A) * log(age.years),
    Y ~ A * stats::poly(age.years, 2L), Y ~ A * ifelse(age.years > 40, 1, 0)
  )
  for (model in formulas) {
    reference <- lm(model, d)
    means <- sapply(0:1, function(a) mean(predict(reference, replace(d, "A", a))))
    for (models in list(model, list(Y = model[-2]))) {
      fit <- suppressWarnings(estimate_effect(d, graph, "A", "Y", models = models), classes = "pybridge_warning")
      expect_equal(unname(coef(fit)), diff(means))
      expect_equal(sort(fit$means$estimate), means)
    }
  }
  expect_output(print(summary(fit)), "Means under each treatment")
})

# Exact probabilities of A -> L -> B with all three causing Y.
sequential <- function() {
  d <- expand.grid(A = 0:1, L = 0:1, B = 0:1, Y = 0:1)
  d$p <- dbinom(d$L, 1, .2 + .6 * d$A) * dbinom(d$B, 1, .3 + .4 * d$L) *
    dbinom(d$Y, 1, .1 + .2 * d$A + .3 * d$L + .3 * d$B)
  d
}
SEQUENTIAL <- "A -> L -> B -> Y; A -> Y; L -> Y"

test_that("distribution takes named lists and vectors", {
  d <- sequential()
  expect_equal(distribution(d, SEQUENTIAL, list(A = 1, B = 1), "Y", weights = "p"), c(`0` = 0.16, `1` = 0.84))
  expect_equal(distribution(d, SEQUENTIAL, c(B = 1, A = 1), "Y", c(L = 0), "p")[["1"]], 0.6)
  joint <- distribution(d, SEQUENTIAL, c(A = 1, B = 1), c("L", "Y"), weights = "p")
  expect_equal(joint$probability[joint$L == 0 & joint$Y == 1], 0.2 * 0.6)
  d$Y <- d$Y == 1
  expect_equal(distribution(d, SEQUENTIAL, c(A = 1, B = 1), "Y", weights = "p")[["TRUE"]], 0.84)
  expect_error(distribution(d, SEQUENTIAL, 1, "Y"), 'list("X" = 1)', fixed = TRUE)
})

test_that("contrasts and scales are passed on", {
  d <- sequential()
  d$p <- round(1e4 * d$p)
  effect <- function(...) estimate_effect(d, SEQUENTIAL, outcome = "Y", weights = "p", weight_type = "frequency", ...)
  both <- effect(c("A", "B"), contrast = list(c(A = 1, B = 1), list(B = 0, A = 0)))
  expect_equal(unname(coef(both)), 0.84 - 0.16)
  expect_equal(unname(coef(effect("B", contrast = c(0, 1)))), -0.3)
  ratio <- effect("B", given = list(L = 0, A = 0), scale = "ratio")
  expect_equal(unname(coef(ratio)), 4)
  expect_equal(exp(mean(log(confint(ratio, level = 0.8)))), 4)
})

test_that("Python's warnings are R's", {
  d <- noisy()
  far <- function(...) estimate_effect(d, CONFOUNDED, "A", "Y", contrast = c(100, 0), ...)
  expect_warning(far(method = "parametric"), class = "pybridge_warning")
  expect_error(far(), 'method = "parametric"', fixed = TRUE)
})

curved <- function(seed) {
  set.seed(seed)
  d <- data.frame(C = runif(800, -2, 2), S = factor(sample(c("m", "f"), 800, TRUE), c("m", "f")), D = rnorm(800))
  d$A <- runif(800) < plogis(0.6 * d$C^2 - 1)
  d$Y <- d$A * (1 + (d$S == "f")) + d$C^2 + d$D + rnorm(800)
  d
}
CURVED <- "C -> A -> Y; C -> Y; S -> Y; D -> Y"

test_that("the default answers for groups, populations, doses and lost outcomes, and draws them", {
  d <- curved(1)
  d$Y[1:50] <- NA
  expect_error(estimate_effect(d, CURVED, "A", "Y"), 'missing = "adjust"', fixed = TRUE)
  fit <- estimate_effect(d, CURVED, "A", "Y", by = "S", population = "treated", missing = "adjust")
  expect_true(all(abs(coef(fit) - 1:2) < 3 * fit$std_error))
  expect_lt(fit$diagnostics$heterogeneity_p, 0.01)
  expect_equal(fit$balance$variable, c("C", "D", "S = f"))
  doses <- estimate_effect(d, CURVED, "D", "Y", at = -1:1, missing = "adjust")
  expect_equal(doses$means$D, -1:1)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (name in c("balance", "overlap")) expect_identical(plot(fit, name), fit)
  expect_identical(plot(doses), doses)
  expect_length(plot_estimates(list(groups = fit, doses)), 2)
})

test_that("a learner of scikit-learn is used", {
  d <- curved(2)
  estimate_effect(d, CURVED, "D", "Y")
  dummy <- reticulate::import("sklearn.dummy")
  blind <- estimate_effect(d, CURVED, "A", "Y", learner = list(dummy$DummyRegressor(), dummy$DummyClassifier()))
  expect_equal(unname(coef(blind)), unname(coef(lm(Y ~ A, d))[2]), tolerance = 0.01)
})

test_that("forked workers give the same numbers", {
  skip_on_os("windows")
  effect <- function(seed) coef(estimate_effect(curved(seed), CURVED, "A", "Y"))
  expected <- lapply(1:2, effect)
  expect_equal(parallel::mclapply(1:2, effect, mc.cores = 2), expected)
})

test_that("adjustment sets tell 'none needed' from 'none valid'", {
  expect_identical(adjustment_set("A -> Y", "A", "Y"), character())
  expect_identical(adjustment_sets("A -> Y", "A", "Y"), list(character()))
  expect_null(adjustment_set("A -> Y; A <-> Y", "A", "Y"))
  expect_identical(adjustment_sets("A -> Y; A <-> Y", "A", "Y"), list())
  upstream <- "R -> S -> T -> A -> Y; R -> Y"
  expect_identical(adjustment_sets(upstream, "A", "Y", exclude = "S"), list("R", "T"))
  expect_true(is_adjustment_set(upstream, "A", "Y", "S"))
  expect_false(is_adjustment_set(upstream, "A", "Y", character()))
  expect_equal(coef(adjust(D, CONFOUNDED, "A", "Y", using = "C")), c(A = 2))
  expect_equal(coef(joint_ida(D, CONFOUNDED, "A", "Y", method = "mcd")), c(A = 2))
})

test_that("knowledge comes as text, pairs or tiers", {
  chain <- causal_graph("A -- B -- C -- D", "cpdag")
  oriented <- list(
    orient(chain, "A -> B"), orient(chain, c("A -> B", "C -> D")), orient(chain, c("A", "B")),
    orient(chain, forbidden = cbind("B", "A")), orient(chain, tiers = list(first = "A", then = c("B", "C")))
  )
  for (graph in oriented) expect_equal(edge_set(graph), c("A -> B", "B -> C", "C -> D"))
  expect_error(orient(chain, c("A", "D")), "no edge", class = "pybridge_graph_error")
})

test_that("tables are data frames that say what was dropped", {
  d <- rbind(noisy(), NA)
  table <- possible_effects(d, cpdag(CONFOUNDED), "A", "Y", missing = "drop")
  expect_equal(min(abs(table$A - coef(lm(Y ~ A + C, d))[["A"]])), 0)
  expect_output(print(table), "dropped: 1")
  pairs <- total_effects(noisy(), orient(cpdag(CONFOUNDED), tiers = list(c("C", "A"), "Y")))
  expect_identical(is.na(pairs$estimate), !pairs$identified)
  expect_named(tidy(pairs), c("treatment", "outcome", "identified", "estimate", "std.error"))
  expect_identical(check_graph(noisy(), "C -> A -> Y")$rejected, TRUE)
  expect_equal(nrow(check_graph(noisy(), CONFOUNDED)), 0)
})
