# With C -> A, C -> Y and A -> Y the effect of A on Y is exactly 2; the unadjusted slope is 3.5.
D <- data.frame(C = rep(c(1, -1), 4), A = rep(c(2, 0, 0, -2), 2), Y = c(8, -2, 4, -6, 6, -4, 2, -8))
CONFOUNDED <- "C -> A; C -> Y; A -> Y"

noisy <- function(n = 200) {
  set.seed(1)
  d <- data.frame(C = rnorm(n))
  d$A <- d$C + rnorm(n)
  d$Y <- 2 * d$A + d$C + rnorm(n)
  d
}

shared_file <- function(...) {
  skip_if(!nzchar(Sys.getenv("PYBRIDGE_SHARED")), "needs the folder of real data, as PYBRIDGE_SHARED")
  file.path(Sys.getenv("PYBRIDGE_SHARED"), ...)
}

edge_set <- function(graph) sort(do.call(paste, as.data.frame(graph)))

# The strings that a plot draws, from the device's record of its calls.
drawn <- function(code) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  grDevices::dev.control("enable")
  before <- graphics::par("mar", "mfrow", "xpd")
  force(code)
  expect_identical(graphics::par("mar", "mfrow", "xpd"), before)
  trimws(unlist(lapply(grDevices::recordPlot()[[1]], function(call) Filter(is.character, as.list(call[[2]])))))
}
