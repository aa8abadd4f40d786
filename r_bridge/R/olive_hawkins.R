# The Olive-Hawkins family. WRS2 has Olive's own RMBA; the other four are written here from the definition.

# As stats::mahalanobis, but the same in any units, and Inf rather than NaN for a row that overflows.
# Given the rows that S comes from, their QR decomposition keeps twice the digits of a thin direction.
squared_distances <- function(X, center, S, kept = NULL) {
  deviations <- sqrt(diag(S))
  offsets <- (t(X) - center) / deviations
  if (is.null(kept)) {
    root <- chol(S / tcrossprod(deviations))
  } else {
    root <- qr.R(qr(scale(t(offsets[, kept, drop = FALSE]), scale = FALSE), tol = 0))
    root <- root / rep(sqrt(colSums(root^2)), each = nrow(root))
  }
  if (nrow(root) < ncol(root) || min(abs(diag(root))) < if (is.null(kept)) 1e-7 else 1e-12) {
    stop("the scatter is singular")
  }
  structure(colSums(backsolve(root, offsets, transpose = TRUE)^2), log_det = 2 * sum(log(abs(diag(root)) * deviations)))
}

olive_hawkins <- function(X, variant = "rfch", n_steps = 5) {
  p <- ncol(X)
  refit <- function(kept) {
    rows <- X[kept, , drop = FALSE]
    list(center = colMeans(rows), cov = stats::cov(rows), kept = kept)
  }
  distances <- function(fit) squared_distances(X, fit$center, fit$cov, fit$kept)
  concentrate <- function(fit) {
    for (step in seq_len(n_steps)) {
      d <- distances(fit)
      fit <- refit(d <= stats::median(d))
    }
    fit
  }
  rescale <- function(fit, quantile = 0.5) {
    fit$factor <- stats::median(distances(fit)) / stats::qchisq(quantile, p)
    fit$cov <- fit$cov * fit$factor
    fit
  }
  log_det <- function(fit) attr(distances(fit), "log_det")

  middle <- apply(X, 2, stats::median)
  radii <- sqrt(rowSums(sweep(X, 2, middle)^2))
  radius <- stats::median(radii)
  dgk <- concentrate(refit(rep(TRUE, nrow(X))))
  ball <- concentrate(refit(radii <= radius))
  dgk_outside <- !variant %in% c("mba", "rmba") && sqrt(sum((dgk$center - middle)^2)) > radius
  take_ball <- dgk_outside || log_det(ball) < log_det(dgk)
  fit <- raw <- rescale(if (take_ball) ball else dgk)
  if (variant %in% c("rfch", "rmba", "rmvn")) {
    for (pass in 1:2) {
      kept <- distances(fit) <= stats::qchisq(0.975, p)
      fit <- rescale(refit(kept), if (variant == "rmvn") min(0.5 * 0.975 * nrow(X) / sum(kept), 0.995) else 0.5)
    }
  }
  list(
    center = fit$center, cov = fit$cov, raw_center = raw$center, raw_cov = raw$cov, weights = fit$kept,
    raw_distances = distances(raw), raw_factor = raw$factor, factor = fit$factor,
    attractor = if (take_ball) "median_ball" else "dgk", same_attractors = identical(dgk$kept, ball$kept)
  )
}

olive_hawkins_arguments <- function(options) renamed(options, c(variant = "variant", n_steps = "n_steps"))

fit_olive_hawkins <- function(X, seed = 1, options = list()) {
  arguments <- olive_hawkins_arguments(options)
  adapt(with_arguments(bquote(olive_hawkins(.(finite_X(X)))), arguments), X, function(fit) {
    c(scatter_fields(X, fit$center, fit$cov, fit$weights), list(
      raw_consistency = fit$raw_factor, consistency = fit$factor, raw_small_sample = 1, small_sample = 1,
      attractor = if (!fit$same_attractors) fit$attractor, raw_center = vec(fit$raw_center),
      raw_covariance = fit$raw_cov, raw_distances = per_row(fit$raw_distances, finite_rows(X)),
      weights = per_row(fit$weights, finite_rows(X), FALSE)
    ))
  })
}

# RFCH and RMBA differ only in how they choose the attractor, so rmba checks RFCH where the choice is the same.
fit_rmba <- function(X, seed = 1, options = list()) {
  need_two_columns(X)
  variant <- option(options, "variant", "rmba")
  attractor <- function(variant) olive_hawkins(X[finite_rows(X), ], variant, option(options, "n_steps", 5))$raw_center
  if (variant != "rmba" && (variant != "rfch" || !identical(attractor("fch"), attractor("mba")))) {
    unsupported("WRS2 has only RMBA, which is not the same as this variant on these data.")
  }
  call <- with_arguments(bquote(WRS2:::rmba(.(finite_X(X)))), renamed(options, c(n_steps = "csteps")))
  adapt(call, X, function(fit) scatter_fields(X, fit$center, fit$cov))
}
