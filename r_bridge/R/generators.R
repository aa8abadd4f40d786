# R's random number generators. Here X holds the parameters, one a column, which the generator recycles.

draws_of <- function(call, X, seed) {
  adapt(bquote(list(draws = .(call), state = globalenv()$.Random.seed)), X, function(result) {
    state <- replace(as.double(result$state), is.na(result$state), -2^31)
    list(value = if (is.matrix(result$draws)) result$draws else vec(result$draws), state = state)
  }, seed)
}

generator_adapter <- function(name) {
  force(name)
  function(X, seed = 1, options = list()) {
    parameters <- lapply(seq_len(ncol(X)) + 0, function(j) bquote(X[, .(j)]))
    draws_of(as.call(c(as.name(name), options[["n"]], parameters)), X, seed)
  }
}

fit_runif <- generator_adapter("runif")
fit_rnorm <- generator_adapter("rnorm")
fit_rexp <- generator_adapter("rexp")
fit_rgamma <- generator_adapter("rgamma")
fit_rchisq <- generator_adapter("rchisq")
fit_rt <- generator_adapter("rt")
fit_rbinom <- generator_adapter("rbinom")

# X is the population's size, or a column of weights.
fit_sample <- function(X, seed = 1, options = list()) {
  population <- if (length(X) == 1) list(quote(X[1])) else list(quote(nrow(X)), prob = quote(X[, 1]))
  arguments <- c(population, size = options[["n"]], replace = options[["replace"]])
  call <- bquote(.(with_arguments(quote(sample()), arguments)) - 1)
  if (option(options, "sample_kind", "Rejection") == "Rounding") {
    on.exit(RNGkind(sample.kind = "Rejection"))
    call <- bquote({
      suppressWarnings(set.seed(.(seed), sample.kind = "Rounding"))
      .(call)
    })
  }
  draws_of(call, X, seed)
}

# X is the mean, and beside it the covariance.
fit_mvrnorm <- function(X, seed = 1, options = list()) {
  draws_of(bquote(MASS::mvrnorm(.(options[["n"]]), X[, 1], X[, -1, drop = FALSE])), X, seed)
}
