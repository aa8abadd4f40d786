# The MRCD: rrcov::CovMrcd.

fit_CovMrcd <- function(X, seed = 1, options = list()) {
  need_two_columns(X)
  if (ncol(X) > 1000) unsupported("CovMrcd's time and memory grow so fast that it is not run above 1,000 columns.")
  used <- finite_rows(X)
  arguments <- renamed(options, c(alpha = "alpha", rho = "rho", target = "target", max_condition = "maxcond"))
  if (!is.null(options[["start"]])) {
    rows <- cumsum(used)[unlist(options[["start"]]) + 1]
    h <- ceiling(option(options, "alpha", 0.5) * sum(used))
    if (length(rows) == h) rows <- c(rows, rows) # R stops on a single start
    arguments$initHsets <- bquote(matrix(.(rows), .(h)))
  }
  adapt(with_arguments(quote(rrcov::CovMrcd(X)), arguments), X, function(fit) {
    cutoff <- stats::qchisq(0.975, ncol(X))
    list(
      used = used, h = fit@quan, subset = vec(which(used)[fit@best] - 1), rho = fit@rho, objective = fit@crit,
      consistency = fit@cnp2, center = vec(fit@center), covariance = fit@cov, correlation = correlation_of(fit@cov),
      target = fit@target, distances = per_row(fit@mah, used), cutoff = cutoff,
      outliers = per_row(fit@mah >= cutoff, used, FALSE)
    )
  })
}

# CovMrcd needs two columns. In one, the best subset is a window of the sorted values, and rho is at its least.
fit_mrcd_of_one_column <- function(X, seed = 1, options = list()) {
  if (!is.null(options[["rho"]])) unsupported("This reference takes no rho.")
  adapt(bquote(robustbase::Qn(.(finite_X(X))[, 1])), X, function(scale) {
    x <- sort(X[finite_rows(X), 1])
    h <- ceiling(option(options, "alpha", 0.5) * length(x))
    variances <- vapply(seq_len(length(x) - h + 1), function(i) stats::var(x[i:(i + h - 1)]), 0)
    best <- which.min(variances)
    variance <- 1e-6 * scale^2 + (1 - 1e-6) * trimming_factor(h / length(x), 1) * variances[best]
    center <- mean(x[best:(best + h - 1)])
    list(used = finite_rows(X), h = as.integer(h), center = vec(center), covariance = matrix(variance))
  })
}
