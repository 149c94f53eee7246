skip_if_not_installed("survey")
api <- new.env()
utils::data("api", package = "survey", envir = api)
SCHOOLS <- "meals -> ell; meals -> api00; ell -> api00"

expect_like_svyglm <- function(design, ...) {
  theirs <- suppressWarnings(survey::svyglm(api00 ~ ell + meals, design)) # of rows without weight
  for (ours in list(adjust(design, SCHOOLS, "ell", "api00", ...), g_regression(design, SCHOOLS, "ell", "api00", ...))) {
    expect_equal(unname(c(coef(ours), ours$std_error)), unname(coef(suppressWarnings(summary(theirs)))["ell", 1:2]))
    expect_equal(ours$df, df.residual(theirs))
    expect_equal(c(confint(ours)), c(confint(theirs, "ell")))
  }
}
design_of <- function(data, ...) survey::svydesign(data = data, ...)

test_that("errors and degrees of freedom are svyglm's", {
  stratified <- design_of(api$apistrat, ~1, strata = ~stype, weights = ~pw, fpc = ~fpc)
  two_stage <- design_of(api$apiclus2, ~ dnum + snum, fpc = ~ fpc1 + fpc2)
  nested <- design_of(transform(api$apistrat, psu = dnum %% 7), ~psu, strata = ~stype, weights = ~pw, nest = TRUE)
  expect_like_svyglm(design_of(api$apisrs, ~1, weights = ~pw))
  expect_like_svyglm(design_of(api$apiclus1, ~dnum, weights = ~pw, fpc = ~fpc))
  expect_like_svyglm(design_of(api$apiclus2, ~ dnum + snum, weights = ~pw))
  for (design in list(stratified, two_stage, nested)) {
    expect_like_svyglm(design)
    expect_like_svyglm(subset(design, meals > 45 & stype != "H"))
    expect_like_svyglm(design[design$variables$meals < 60, , drop = FALSE])
    expect_like_svyglm(update(design, ell = ifelse(meals < 30, NA, ell)), missing = "drop")
  }
  expect_output(print(adjust(nested, SCHOOLS, "ell", "api00")), "survey design, 21 sampling units in 3 strata")
})

test_that("a stratum with one unit follows the survey package's option", {
  design <- design_of(transform(api$apistrat, s = c("a", "b", as.character(stype[-(1:2)]))), ~1, strata = ~s, weights = ~pw)
  expect_error(adjust(design, SCHOOLS, "ell", "api00"), "survey.lonely.psu")
  before <- options(survey.lonely.psu = "fail")
  on.exit(options(before))
  for (rule in c("adjust", "average", "remove", "certainty")) {
    options(survey.lonely.psu = rule)
    expect_like_svyglm(design)
    expect_like_svyglm(subset(design, stype != "H"))
  }
})

test_that("the other estimators have the same linearisation", {
  d <- transform(api$apistrat, poor = as.numeric(meals > 50), high = as.numeric(api00 > 650), psu = dnum %% 7)
  design <- design_of(d, ~psu, strata = ~stype, weights = ~pw, nest = TRUE)
  error_of <- function(formula) unname(survey::SE(survey::svyglm(formula, design))[2])
  for (method in c("auto", "parametric", "doubly_robust")) {
    for (outcome in c("api00", "high")) {
      ours <- estimate_effect(design, paste("poor ->", outcome), "poor", outcome, method = method)
      expect_equal(unname(ours$std_error), error_of(reformulate("poor", outcome)), tolerance = 1e-5)
    }
  }
  expect_equal(total_effects(design, "ell -> api00", "ell", "api00")$std.error, error_of(api00 ~ ell))
  ours <- instrumental(design, "meals -> ell -> api00; ell <-> api00", "ell", "api00")
  slopes <- survey::svymean(~ I((meals - m) * api00) + I((meals - m) * ell), update(design, m = weighted.mean(d$meals, d$pw)))
  left <- update(design, z = meals - weighted.mean(d$meals, d$pw), u = api00 - coef(ours) * ell)
  spread <- survey::SE(survey::svymean(~ I(z * (u - weighted.mean(u, pw))), left))
  expect_equal(unname(ours$std_error), c(spread) / coef(slopes)[[2]])
})

test_that("designs and functions that cannot be served are refused", {
  design <- design_of(api$apiclus1, ~dnum, weights = ~pw)
  refused <- function(design, why, ...) expect_error(adjust(design, SCHOOLS, "ell", "api00", ...), why, class = "pybridge_error")
  refused(survey::as.svrepdesign(design), "replicate weights")
  refused(survey::postStratify(design, ~stype, data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))), "calibrated")
  refused(survey::twophase(list(~1, ~1), subset = ~ I(meals > 20), data = api$apiclus1), "phases")
  refused(design, "its own weights", weights = "pw")
  refused(design, "from its design", se = "bootstrap")
  expect_error(check_graph(design, "meals -> ell -> api00"), "cannot use a survey's design")
  expect_error(bounds(design, SCHOOLS, "ell", "api00"), "cannot use a survey's design")
})
