# rrcov::CovMve and MASS::cov.rob, and their searches in plain R.

mve_arguments <- function(options) renamed(options, c(alpha = "alpha", nsamp = "nsamp"))

pca_control_mve <- function(X, options) with_arguments(quote(rrcov::CovControlMve()), mve_arguments(options))

fit_CovMve <- function(X, seed = 1, options = list()) {
  used <- finite_rows(X)
  adapt(with_arguments(quote(rrcov::CovMve(X)), mve_arguments(options)), X, function(fit) {
    list(
      used = used, h = as.integer(fit@quan), exact_fit = !is.null(fit@singularity),
      subset = vec(which(used)[sort(fit@best)] - 1L), objective = ncol(X) * log(fit@crit),
      raw_center = vec(fit@raw.center), raw_covariance = fit@raw.cov, raw_distances = per_row(fit@raw.mah, used),
      raw_consistency = fit@raw.cnp2[[1]], raw_small_sample = fit@raw.cnp2[[2]],
      weights = per_row(fit@raw.wt == 1, used, FALSE), consistency = fit@cnp2[[1]], small_sample = fit@cnp2[[2]],
      center = vec(fit@center), covariance = fit@cov, correlation = correlation_of(fit@cov),
      distances = per_row(fit@mah, used), outliers = per_row(fit@wt == 0, used, FALSE)
    )
  }, seed)
}

cov_rob_arguments <- function(options) renamed(options, c(method = "method", h = "quantile.used", nsamp = "nsamp"))

pca_control_cov_rob <- function(X, options) {
  with_arguments(quote(control_for(MASS::cov.rob)), cov_rob_arguments(options))
}

fit_cov.rob <- function(X, seed = 1, options = list()) {
  call <- with_arguments(bquote(MASS::cov.rob(.(finite_X(X)))), cov_rob_arguments(options))
  adapt(call, X, function(fit) {
    fields <- scatter_fields(X, fit$center, fit$cov)
    if (all(fit$cov == 0)) return(c(fields, exact_fit = TRUE))
    c(fields, list(exact_fit = FALSE, subset = vec(which(finite_rows(X))[fit$best] - 1L), objective = fit$crit))
  }, seed)
}

# In plain R, with distances and scores that differ only by rounding taken as ties.

swap_draw <- function(n, size) {
  pool <- seq_len(n)
  vapply(n - seq_len(size) + 1, function(left) {
    place <- floor(stats::runif(1) * left) + 1
    row <- pool[place]
    pool[place] <<- pool[left]
    row
  }, integer(1))
}

# The log-determinant of the rows' covariance and the squared distances of all rows from it. NULL if they are singular.
rows_fit <- function(x, rows) {
  columns <- t(x) - x[rows[1], ]
  columns <- columns - rowMeans(columns[, rows, drop = FALSE])
  decomposition <- qr(t(columns[, rows, drop = FALSE]))
  if (decomposition$rank < ncol(x)) return(NULL)
  root <- qr.R(decomposition) / sqrt(length(rows) - 1)
  list(log_det = 2 * sum(log(abs(diag(root)))), d2 = colSums(backsolve(root, columns, transpose = TRUE)^2))
}

reach_of <- function(fit, h) sort.int(fit$d2, partial = h)[h]

within_reach <- function(fit, h) which(fit$d2 <= reach_of(fit, h) * (1 + 1e-11))

best_of_starts <- function(x, starts, outcome_of) {
  best <- list(score = Inf)
  for (start in starts) {
    fit <- rows_fit(x, start)
    outcome <- if (!is.null(fit)) outcome_of(fit)
    if (!is.null(outcome) && is.finite(outcome$score) && outcome$score < best$score - 1e-11) best <- outcome
  }
  if (is.null(best$rows)) stop("Every start is singular.")
  best
}

# The fields that follow from the search's rows and score. `consistency` is a function of the share of rows kept.
subset_fields <- function(X, h, best, options, consistency) {
  used <- finite_rows(X)
  x <- X[used, , drop = FALSE]
  share <- h / nrow(x)
  d2 <- rows_fit(x, best$rows)$d2
  edge <- sort(d2)[c(h, h + 1)]
  is_gap <- !option(options, "as_r", FALSE) && h > ncol(x) + 1 && isTRUE(edge[2] > 1e3 * edge[1])
  covering <- if (is_gap) edge[1] else stats::quantile(d2, share, names = FALSE)
  raw_factor <- if (share < 1) covering / stats::qchisq(share, ncol(x)) else 1
  kept <- share == 1 | d2 / raw_factor < stats::qchisq(0.975, ncol(x))
  factor <- if (all(kept)) 1 else consistency(mean(kept))
  c(scatter_fields(X, colMeans(x[kept, , drop = FALSE]), stats::cov(x[kept, , drop = FALSE]) * factor), list(
    h = as.integer(h), exact_fit = FALSE, subset = vec(which(used)[best$rows] - 1L), objective = best$score,
    raw_center = vec(colMeans(x[best$rows, , drop = FALSE])), raw_consistency = raw_factor,
    raw_covariance = stats::cov(x[best$rows, , drop = FALSE]) * raw_factor, raw_distances = per_row(d2 / raw_factor, used),
    weights = per_row(kept, used, FALSE), consistency = factor
  ))
}

trimming_factor <- function(share, p) share / stats::pchisq(stats::qchisq(share, p), p + 2)

plain_mve <- function(x, h, nsamp) {
  improved <- function(rows) {
    fit <- rows_fit(x, rows)
    if (!is.null(fit)) list(rows = rows, score = fit$log_det + ncol(x) * log(stats::median(fit$d2)))
  }
  if (h == nrow(x)) return(improved(seq_len(h)))
  state <- get(".Random.seed", globalenv())
  starts <- replicate(nsamp, swap_draw(nrow(x), ncol(x) + 1), simplify = FALSE)
  assign(".Random.seed", state, globalenv()) # as CovMve leaves it
  best_of_starts(x, starts, function(fit) improved(within_reach(fit, h)[seq_len(h)]))
}

fit_plain_mve <- function(X, seed = 1, options = list()) {
  n <- sum(finite_rows(X))
  h <- robustbase::h.alpha.n(option(options, "alpha", 0.5), n, ncol(X))
  call <- bquote(plain_mve(.(finite_X(X)), .(h), .(option(options, "nsamp", 500))))
  adapt(call, X, function(best) subset_fields(X, h, best, options, function(share) trimming_factor(share, ncol(X))), seed)
}

mass_starts <- function(n, p, nsamp) {
  if (nsamp == "best") nsamp <- if (choose(n, p + 1) < 5000) "exact" else "sample"
  if (nsamp == "sample") {
    nsamp <- min(500 * (p + 1), 3000)
  } else if (nsamp == "exact" || nsamp > choose(n, p + 1)) {
    return(utils::combn(n, p + 1, simplify = FALSE))
  }
  replicate(nsamp, swap_draw(n, p + 1), simplify = FALSE)
}

mass_steps <- function(x, fit, h, offset) {
  for (step in 1:4) {
    reach <- reach_of(fit, h) * (1 + 1e-11)
    fit <- rows_fit(x, within_reach(fit, h)[seq_len(h)])
    if (is.null(fit)) return(NULL)
    if (step > 1 && fit$log_det + offset >= 0.999 * (score + offset)) break
    score <- fit$log_det
  }
  list(rows = which(fit$d2 <= reach), score = score, nearest = sort(order(fit$d2)[seq_len(h)]))
}

plain_cov_rob <- function(x, method, h, nsamp, as_r) {
  if (any(apply(x, 2, stats::IQR) == 0)) stop("a column has equal quartiles")
  p <- ncol(x)
  volume <- function(fit) fit$log_det + p * log(p * reach_of(fit, h))
  starts <- mass_starts(nrow(x), p, nsamp)
  if (method == "mve") {
    return(best_of_starts(x, starts, function(fit) list(rows = within_reach(fit, h), score = volume(fit))))
  }
  offset <- p * log(h - 1) - 2 * sum(log(apply(x, 2, stats::IQR)))
  best <- best_of_starts(x, starts, function(fit) mass_steps(x, fit, h, offset))
  if (as_r) best else list(rows = best$nearest, score = rows_fit(x, best$nearest)$log_det)
}

fit_plain_cov_rob <- function(X, seed = 1, options = list()) {
  h <- option(options, "h", (sum(finite_rows(X)) + ncol(X) + 1) %/% 2)
  as_r <- option(options, "as_r", FALSE)
  call <- bquote(plain_cov_rob(
    .(finite_X(X)), .(option(options, "method", "mve")), .(h), .(option(options, "nsamp", "best")), .(as_r)
  ))
  factor <- if (as_r) 1 else trimming_factor(0.975, ncol(X))
  adapt(call, X, function(best) subset_fields(X, h, best, options, function(share) factor), seed)
}
