# The S- and MM-estimators: rrcov::CovSest and rrcov::CovMMest, and their equations in plain R.

sest_arguments <- function(options) {
  if (option(options, "method", "sfast") != "sfast") unsupported("That method is checked as the estimator ", options$method, ".")
  arguments <- renamed(options, c(breakdown = "bdp", nsamp = "nsamp"))
  if (identical(arguments$nsamp, "deterministic")) arguments <- c(arguments[names(arguments) != "nsamp"], method = "sdet")
  arguments
}

pca_control_s_estimate <- function(X, options) with_arguments(quote(rrcov::CovControlSest()), sest_arguments(options))

# CovMMest heeds a breakdown point only in its control object.
pca_control_mm_estimate <- function(X, options) {
  if (identical(options[["efficiency_of"]], "location")) unsupported("PcaCov cannot pass on the option efficiency_of.")
  arguments <- renamed(options, c(breakdown = "bdp", efficiency = "eff"))
  if (!is.null(options[["nsamp"]])) arguments$sest <- pca_control_s_estimate(X, options)
  with_arguments(quote(rrcov::CovControlMMest()), arguments)
}

biweight_fields <- function(X, center, S, scale, tuning) {
  objective <- c(determinant(S)$modulus)
  c(scatter_fields(X, center, S), list(exact_fit = FALSE, objective = objective, scale = scale, tuning = tuning))
}

raw_biweight_fields <- function(X, center, S) {
  list(raw_center = vec(center), raw_covariance = S, raw_distances = scatter_fields(X, center, S)$distances)
}

need_positive_scale <- function(X, options) {
  n <- sum(finite_rows(X))
  if (n >= ncol(X) + 2 && n < ceiling(ncol(X) / (1 - option(options, "breakdown", 0.5)))) {
    unsupported("With so few rows any p of them bring the scale down to zero, so R's answer is not an S-estimate.")
  }
}

fit_CovSest <- function(X, seed = 1, options = list()) {
  need_positive_scale(X, options)
  call <- with_arguments(quote(rrcov::CovSest(X)), sest_arguments(options))
  adapt(call, X, function(fit) biweight_fields(X, fit@center, fit@cov, fit@crit, fit@cc), seed)
}

fit_CovMMest <- function(X, seed = 1, options = list()) {
  need_positive_scale(X, options)
  call <- quote(rrcov::CovMMest(X))
  if (identical(options[["efficiency_of"]], "location")) call$eff.shape <- FALSE
  control <- pca_control_mm_estimate(X, options[names(options) != "efficiency_of"])
  if (length(control) > 1) call$control <- control
  adapt(call, X, function(fit) {
    raw <- raw_biweight_fields(X, fit@sest@center, fit@sest@cov)
    c(biweight_fields(X, fit@center, fit@cov, fit@crit, fit@c1), raw, list(iterations = as.integer(fit@iter)))
  }, seed)
}

# In plain R, by numerical integration and from a given start: for the data and options on which rrcov fails.

biweight_loss <- function(d, tuning) 1 - (1 - pmin(d / tuning, 1)^2)^3

biweight_tuning <- function(p, wanted, measure) {
  attained <- function(tuning) {
    upper <- min(tuning, sqrt(stats::qchisq(1e-30, p, lower.tail = FALSE)))
    mean_of <- function(f) stats::integrate(function(d) f(d) * 2 * d * stats::dchisq(d^2, p), 0, upper, rel.tol = 1e-12)$value
    psi <- function(d) d * (1 - (d / tuning)^2)^2
    slope <- function(d) (1 - (d / tuning)^2) * (1 - 5 * (d / tuning)^2)
    switch(measure,
      breakdown = 1 - mean_of(function(d) 1 - biweight_loss(d, tuning)),
      location = mean_of(function(d) (p - 1) * psi(d) / d + slope(d))^2 / (p * mean_of(function(d) psi(d)^2)),
      shape = mean_of(function(d) slope(d) * d^2 + (p + 1) * psi(d) * d)^2 / (p * (p + 2) * mean_of(function(d) (psi(d) * d)^2))
    )
  }
  stats::uniroot(function(tuning) attained(tuning) - wanted, c(0.7, 200) * sqrt(p), tol = 1e-13)$root
}

biweight_step <- function(x, fit, scale, tuning) {
  shaped(x, stats::cov.wt(x, pmax(1 - (fit$d / (scale * tuning))^2, 0)^2))
}

shaped <- function(x, fit) {
  shape <- fit$cov / exp(c(determinant(fit$cov)$modulus) / ncol(x))
  list(center = fit$center, cov = shape, d = sqrt(squared_distances(x, fit$center, shape)))
}

# Solves the scale and reweights once, which leaves a solution of the S-estimator's equations where it is.
s_equations <- function(x, start, breakdown) {
  tuning <- biweight_tuning(ncol(x), breakdown, "breakdown")
  fit <- shaped(x, list(center = c(start$center), cov = start$covariance))
  excess <- function(log_scale) mean(biweight_loss(fit$d / exp(log_scale), tuning)) - breakdown
  scale <- exp(stats::uniroot(excess, log(stats::median(fit$d)) + c(-30, 30), tol = 1e-14)$root)
  c(biweight_step(x, fit, scale, tuning), scale = scale, tuning = tuning)
}

mm_equations <- function(x, s, efficiency, efficiency_of, as_r) {
  tuning <- biweight_tuning(ncol(x), efficiency, efficiency_of)
  if (tuning <= s$tuning && !as_r) return(c(s, iterations = 0L))
  loss <- function(fit) mean(biweight_loss(fit$d / s$scale, tuning)) * tuning^2 / 6
  fit <- s
  for (round in 1:50) {
    previous <- fit
    fit <- biweight_step(x, fit, s$scale, tuning)
    if (loss(previous) - loss(fit) <= 1e-7) break
  }
  c(fit, scale = s$scale, tuning = tuning, iterations = round)
}

fit_s_equations <- function(X, seed = 1, options = list()) {
  call <- bquote(s_equations(.(finite_X(X)), .(options[["from"]]), .(option(options, "breakdown", 0.5))))
  adapt(call, X, function(fit) biweight_fields(X, fit$center, fit$cov * fit$scale^2, fit$scale, fit$tuning))
}

fit_mm_equations <- function(X, seed = 1, options = list()) {
  call <- bquote(s_equations(.(finite_X(X)), .(options[["from"]]), .(option(options, "breakdown", 0.5))))
  adapt(call, X, function(s) {
    fit <- mm_equations(
      X[finite_rows(X), , drop = FALSE], s, option(options, "efficiency", 0.95), option(options, "efficiency_of", "shape"),
      option(options, "as_r", FALSE)
    )
    raw <- raw_biweight_fields(X, s$center, s$cov * s$scale^2)
    c(biweight_fields(X, fit$center, fit$cov * fit$scale^2, fit$scale, fit$tuning), raw, list(iterations = fit$iterations))
  })
}
