#' Causal effects from a graph and data
#'
#' Start with [causal_graph()], [identify_effect()] and [g_regression()]. Users of eff2 can keep
#' [estimateEffect()].
#'
#' @section Conditions:
#' Every error has the class `pybridge_error`, and one of `pybridge_graph_error`, `pybridge_query_error`,
#' `pybridge_data_error`, `pybridge_not_identified_error` (with a `witness` and `next_steps`), `pybridge_undecided_error` and
#' `pybridge_setup_error`. Warnings have the class `pybridge_warning`.
#'
#' @name pybridge-package
#' @aliases pybridge
NULL
