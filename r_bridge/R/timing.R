# Timing inside R, for the benchmark: neither the bridge nor the adapters are counted.

seconds_of <- function(expression) {
  started <- as.double(Sys.time())
  force(expression)
  as.double(Sys.time()) - started
}

# The median seconds of the bare call that an adapter makes, repeated for about `budget` seconds.
time_reference <- function(adapter, X, options, budget) {
  call <- tryCatch(get(adapter)(X, 1, options), reference_call = function(announced) announced$call)
  seconds <- numeric()
  while (sum(seconds) < budget) {
    set.seed(1)
    seconds <- c(seconds, seconds_of(eval(call, list(X = X), home)))
  }
  list(seconds = stats::median(seconds))
}

# What `compare --python-only --estimator mcd --seeds 1` does, but for its report: read, fit, write the per-row results.
time_file_workflow <- function(path, out) {
  list(seconds = seconds_of({
    fit <- robustbase::covMcd(utils::read.csv(path))
    utils::write.csv(data.frame(fit$mah, fit$raw.weights, fit$mcd.wt), out)
  }))
}
