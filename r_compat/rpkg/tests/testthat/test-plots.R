test_that("a graph shows its nodes, roles, edge types and witness", {
  graph <- causal_graph('U -> "x^2"; U -> Y; "x^2" -> Y; Z <-> Y', hidden = "U")
  shown <- drawn(plot(graph, "x^2", "Y", main = "A title"))
  expect_contains(shown, c("x^2", "U", "treatment", "hidden", "hidden common cause", "A title"))
  expect_contains(drawn(plot(identify_effect(graph, "x^2", "Y"), direction = "right")), "why it is not identified")
  expect_contains(drawn(plot(cpdag("A -> B"))), "direction unknown")
  expect_contains(drawn(plot(causal_graph("A"))), "A")
})

test_that("effects show their terms", {
  d <- noisy()
  expect_contains(drawn(plot(g_regression(d, CONFOUNDED, c("C", "A"), "Y", se = NULL))), "Effect of C, A on Y")
  table <- possible_effects(d, cpdag(CONFOUNDED), c("A", "C"), "Y")
  expect_contains(drawn(plot(table[1:2, ])), table$assumes[1:2])
  expect_contains(drawn(plot(total_effects(d, cpdag(CONFOUNDED)))), c("A", "not identified"))
  expect_contains(drawn(plot(total_effects(d, CONFOUNDED, "A", "Y"))), c("A", "Y"))
})
