skip_if_not_installed("mice")
gappy <- transform(noisy(300), placebo = rbinom(300, 1, 0.5), sick = rbinom(300, 1, plogis(C)), g = gl(3, 100))
gappy$C[1:70] <- gappy$Y[60:110] <- gappy$sick[200:240] <- NA
imputed <- mice::mice(gappy, m = 5, maxit = 2, printFlag = FALSE, seed = 1)
tables <- mice::complete(imputed, "all")

test_that("mice::pool treats a fit as it treats lm's", {
  theirs <- mice::pool(with(imputed, lm(Y ~ A + C)))$pooled[2, ]
  fits <- lapply(tables, adjust, CONFOUNDED, "A", "Y", se = "model")
  within <- with(imputed, adjust(environment(), CONFOUNDED, "A", "Y", se = "model"))
  for (fits in list(fits, mice::as.mira(fits), within)) {
    expect_equal(mice::pool(fits)$pooled[-1], theirs[-1], ignore_attr = TRUE)
  }
  for (data in list(imputed, tables, unclass(tables), mice::complete(imputed, "long", include = TRUE))) {
    ours <- adjust(data, CONFOUNDED, "A", "Y", se = "model")
    found <- c(coef(ours), vcov(ours), ours$df, ours$diagnostics$missing_information$A)
    expect_equal(found, unlist(theirs[c("estimate", "t", "df", "fmi")]), ignore_attr = TRUE, tolerance = 1e-6)
  }
  expect_output(print(ours), "Pooled over 5 imputed tables")
})

test_that("ratios are pooled on the logarithm, by mice as by us", {
  fit <- function(data) estimate_effect(data, "placebo -> sick", "placebo", "sick", scale = "ratio")
  theirs <- summary(mice::pool(lapply(tables, fit)), conf.int = TRUE, exponentiate = TRUE)
  columns <- c("estimate", "p.value", "conf.low", "conf.high")
  expect_equal(unlist(tidy(fit(imputed))[columns]), unlist(theirs[columns]), tolerance = 1e-3)
  expect_gt(theirs$p.value, 0.01)
})

test_that("imputed surveys are pooled, and other results are refused", {
  skip_if_not_installed("survey")
  designs <- lapply(tables, function(d) survey::svydesign(~psu, strata = ~g, weights = ~w, data = transform(d, psu = gl(30, 10), w = 1:3)))
  theirs <- mice::pool(lapply(designs, function(design) survey::svyglm(Y ~ A + C, design)))$pooled[2, ]
  ours <- adjust(designs, CONFOUNDED, "A", "Y")
  expect_equal(c(coef(ours), vcov(ours), ours$df), unlist(theirs[c("estimate", "t", "df")]), ignore_attr = TRUE, tolerance = 1e-6)
  expect_error(check_graph(imputed, "C -> A -> Y"), "5 imputed tables", class = "pybridge_error")
})

test_that("the test of subgroups is mitml's D1", {
  skip_if_not_installed("mitml")
  fit <- function(data) estimate_effect(data, "placebo -> Y; g -> Y", "placebo", "Y", by = "g", seed = 1)
  fits <- lapply(tables, fit)
  names <- c("a", "b", "c")
  theirs <- mitml::testConstraints(
    qhat = lapply(fits, function(x) setNames(coef(x), names)), constraints = c("a - b", "b - c"),
    uhat = lapply(fits, function(x) matrix(vcov(x), 3, dimnames = list(names, names)))
  )
  # mitml takes the complete data's degrees of freedom as infinite here, so ours is a little larger.
  expect_equal(fit(imputed)$diagnostics$heterogeneity_p, unname(theirs$test[, "P(>F)"]), tolerance = 0.1)
})
