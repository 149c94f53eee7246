AMAT <- rbind(c(0, 0, 0), c(1, 0, 0), c(1, 1, 0))
NAMED <- structure(AMAT, dimnames = list(names(D), names(D)))

test_that("the shapes are eff2's", {
  expect_equal(estimateEffect(D, 2, 3, AMAT), c(`3` = 2))
  expect_true(isIdentified(AMAT, 1, 2:3))
  expect_false(isIdentified(AMAT + t(AMAT), 2, 3))
  one <- estimateEffect(noisy(), 2, 3, AMAT, bootstrap = TRUE)
  expect_named(one, c("effect", "se.cov"))
  expect_null(dim(one$se.cov))
  expect_equal(one$se.cov, vcov(lm(Y ~ A + C, noisy()))["A", "A"], tolerance = 0.5)
  expect_equal(dimnames(estimateEffect(noisy(), 2:1, 3, AMAT, TRUE)$se.cov), list(c("2", "1"), c("2", "1")))
})

test_that("names win over positions where both sides have them", {
  expect_equal(estimateEffect(D[c("Y", "A", "C")], 2, 3, NAMED), c(Y = 2))
  expect_equal(estimateEffect(D[3:1], "A", "Y", NAMED[3:1, ]), c(Y = 2))
  expect_equal(estimateEffect(unname(as.matrix(D)), 2, 3, NAMED), c(Y = 2))
  expect_equal(estimateEffect(D, 2, 3, structure(AMAT, dimnames = list(1:3, 1:3))), c(`3` = 2))
  expect_equal(estimateEffect(stats::setNames(D, 3:1), 2, 3, AMAT), c(`3` = 2))
  expect_error(estimateEffect(stats::setNames(D, c("C", "A", "Z")), 2, 3, NAMED), "no column 'Y'")
  expect_error(estimateEffect(cbind(id = 1:8, D), 2, 3, AMAT), "4 columns", class = "pybridge_data_error")
})

test_that("what eff2 lets pass is refused", {
  expect_error(estimateEffect(rbind(D, NA), 2, 3, AMAT), "missing", class = "pybridge_data_error")
  expect_error(estimateEffect(D, 2:3, 3, AMAT), class = "pybridge_query_error")
  for (x in list(0, -1, 1.5, 4, NA)) expect_error(estimateEffect(D, x, 3, AMAT), "positions from 1 to 3")
  expect_error(estimateEffect(D, 2, 3, AMAT + t(AMAT)), "not identified", class = "pybridge_not_identified_error")
  expect_error(isIdentified(diag(3)[c(2, 3, 1), ], 1, 2), "cycle", class = "pybridge_graph_error")
  expect_error(isIdentified(AMAT + t(AMAT), 1, 2, type = "dag"), class = "pybridge_graph_error")
})

test_that("without the bootstrap, R's random stream is left alone", {
  set.seed(1)
  before <- .Random.seed
  estimateEffect(D, 2, 3, AMAT)
  expect_identical(.Random.seed, before)
})

test_that("a transposed matrix is not read by the coding that it had", {
  ggm <- convert_graph(CONFOUNDED, "ggm")
  expect_equal(estimateEffect(D, "A", "Y", t(ggm)), c(Y = 2))
  expect_error(estimateEffect(D, "A", "Y", ggm), "ggm's coding")
  for (x in list(ggm, convert_graph(CONFOUNDED, "amat"))) expect_error(causal_graph(t(x)), "transposed")
  expect_equal(edge_set(causal_graph(t(ggm), convention = "pcalg")), edge_set(causal_graph(ggm)))
})

test_that("a plain matrix gets the verdict and the errors of the named graph", {
  set.seed(1)
  outcome <- function(...) tryCatch(isIdentified(...), pybridge_error = function(error) class(error)[1])
  seen <- replicate(200, {
    amat <- matrix(rbinom(25, 1, 0.25), 5) * (1 - diag(5) * (runif(1) < 0.9))
    nodes <- sample(5, 3, replace = runif(1) < 0.1)
    verdict <- outcome(amat, nodes[1:2], nodes[3])
    expect_identical(verdict, outcome(amat, paste(nodes[1:2]), paste(nodes[3])))
    as.character(verdict)
  })
  expect_contains(seen, c("TRUE", "FALSE", "pybridge_graph_error"))
})

test_that("an effect with no path has the covariance 0, as in eff2", {
  amat <- rbind(c(0, 0, 0, 0), c(1, 0, 0, 0), c(0, 0, 0, 0), c(1, 1, 0, 0))
  data <- unname(mtcars[c("cyl", "wt", "qsec", "mpg")])
  expect_identical(estimateEffect(as.matrix(data), 3, 4, amat, TRUE)$se.cov, 0)
  covariance <- estimateEffect(as.matrix(data), 2:3, 4, amat, TRUE)$se.cov
  expect_identical(c(covariance) == 0, c(FALSE, TRUE, TRUE, TRUE))
})
