# Estimators with smooth weights: rrcov::CovSde, CovMest, CovSest's "bisquare" and "rocke", and CovRobust's choice.

sde_arguments <- function(options) {
  arguments <- renamed(options, c(n_directions = "nsamp", beta = "tune"))
  if (identical(arguments$nsamp, "exact")) arguments$nsamp <- 0
  arguments
}

need_over_2p_rows <- function(X) {
  n <- sum(finite_rows(X))
  if (n >= ncol(X) + 2 && n <= 2 * ncol(X)) {
    unsupported("With so few rows the farthest one sets each spread, so R's answer is not robust.")
  }
}

weighted_fields <- function(X, center, S, weights = NULL) {
  c(scatter_fields(X, center, S), list(exact_fit = FALSE, weights = vec(per_row(weights, finite_rows(X), 0))))
}

sde_fields <- function(X, fit) c(weighted_fields(X, fit@center, fit@cov, fit@wt), n_directions = as.integer(fit@iter))

fit_CovSde <- function(X, seed = 1, options = list()) {
  need_over_2p_rows(X)
  adapt(with_arguments(quote(rrcov::CovSde(X)), sde_arguments(options)), X, function(fit) sde_fields(X, fit), seed)
}

# CovSde ignores the number of directions in a control object.
pca_control_stahel_donoho <- function(X, options) {
  fit <- with_arguments(quote(rrcov::CovSde(x)), sde_arguments(options))
  bquote(control_for(function(x) with(list(fit = .(fit)), list(center = fit@center, cov = fit@cov))))
}

mest_arguments <- function(options) {
  arguments <- renamed(options, c(breakdown = "r", rejection = "arp"))
  if (!is.null(options[["nsamp"]])) unsupported("CovMest always gives the MVE 500 starts.")
  arguments
}

pca_control_m_estimate <- function(X, options) with_arguments(quote(rrcov::CovControlMest()), mest_arguments(options))

fit_CovMest <- function(X, seed = 1, options = list()) {
  adapt(with_arguments(quote(rrcov::CovMest(X)), mest_arguments(options)), X, function(fit) {
    c(weighted_fields(X, fit@center, fit@cov, fit@wt), list(iterations = as.integer(fit@iter) - 1L))
  }, seed)
}

from_mve_arguments <- function(method, options) c(method = method, renamed(options, c(rejection = "arp", nsamp = "nsamp")))

pca_control_bisquare <- function(X, options) {
  with_arguments(quote(rrcov::CovControlSest()), from_mve_arguments("bisquare", options))
}

pca_control_rocke <- function(X, options) {
  with_arguments(quote(rrcov::CovControlSest()), from_mve_arguments("rocke", options))
}

adapt_from_mve <- function(method, X, seed, options) {
  need_positive_scale(X, options)
  call <- with_arguments(quote(rrcov::CovSest(X)), from_mve_arguments(method, options))
  adapt(call, X, function(fit) weighted_fields(X, fit@center, fit@cov), seed)
}

fit_CovSest_bisquare <- function(X, seed = 1, options = list()) adapt_from_mve("bisquare", X, seed, options)

fit_CovSest_rocke <- function(X, seed = 1, options = list()) adapt_from_mve("rocke", X, seed, options)

pca_control_robust_covariance <- function(X, options) {
  quote(control_for(function(x) with(list(fit = rrcov::CovRobust(x)), list(center = fit@center, cov = fit@cov))))
}

fit_CovRobust <- function(X, seed = 1, options = list()) {
  if (ncol(X) < 10) need_over_2p_rows(X) else if (ncol(X) < 20) need_positive_scale(X, options)
  adapt(bquote(rrcov::CovRobust(.(finite_X(X)))), X, function(fit) {
    if (methods::is(fit, "CovSde")) sde_fields(X, fit) else weighted_fields(X, fit@center, fit@cov)
  }, seed)
}

# In plain R, for the data on which rrcov fails or leaves the answer to rounding.

median_scaled <- function(x, fit) {
  distances <- c(squared_distances(x, fit$center, fit$cov))
  factor <- stats::median(distances) / stats::qchisq(0.5, ncol(x))
  list(center = fit$center, cov = fit$cov * factor, distances = distances / factor)
}

# Runs `fit` on the complete rows, centred on their medians and divided by their MADs.
adapt_plain <- function(fit, X, seed, options, more = function(fit) NULL) {
  x <- X[finite_rows(X), , drop = FALSE]
  origin <- apply(x, 2, stats::median)
  unit <- apply(x, 2, stats::mad)
  call <- bquote(.(fit)(scale(.(finite_X(X)), .(origin), .(unit)), .(options)))
  adapt(call, X, function(fit) {
    fields <- weighted_fields(X, origin + unit * fit$center, fit$cov * tcrossprod(unit), fit$weights)
    if (!is.null(fit$distances)) fields$distances <- per_row(fit$distances, finite_rows(X)) # they have more digits
    c(fields, more(fit))
  }, seed)
}

mve_shape <- function(z, options) {
  rows <- plain_mve(z, (nrow(z) + ncol(z) + 1) %/% 2, option(options, "nsamp", 500))$rows
  shaped(z, stats::cov.wt(z[rows, , drop = FALSE]))
}

plain_bisquare <- function(z, options) {
  scale_of <- function(d) {
    s <- stats::median(d) / 0.6745
    for (step in 1:200) {
      factor <- sqrt(2 * mean(biweight_loss(d / s, 1.56)))
      s <- s * factor
      if (abs(factor - 1) <= 1e-4) break
    }
    s
  }
  fit <- mve_shape(z, options)
  s <- scale_of(fit$d)
  for (round in 1:120) {
    fit <- biweight_step(z, fit, s, 1.56)
    previous <- s
    s <- scale_of(fit$d)
    if (abs(s / previous - 1) <= 1e-5) break
  }
  median_scaled(z, fit)
}

# With the option uncorrelated, it works on the data as the MVE's subset whitens them.
plain_rocke <- function(z, options) {
  p <- ncol(z)
  rows <- plain_mve(z, (nrow(z) + p + 1) %/% 2, option(options, "nsamp", 500))$rows
  root <- diag(p)
  if (isTRUE(options[["uncorrelated"]])) {
    root <- qr.R(qr(scale(z[rows, , drop = FALSE], scale = FALSE), tol = 0)) / sqrt(length(rows) - 1)
    z <- t(backsolve(root, t(z), transpose = TRUE))
  }
  width <- min(stats::qchisq(1 - option(options, "rejection", 0.1), p) / p - 1, 1)
  place <- function(d, sigma) pmax(pmin((d^2 / sigma - 1) / width, 1), -1)
  solved <- function(fit) {
    fit <- shaped(z, fit)
    excess <- function(sigma) mean(place(fit$d, sigma) * (3 - place(fit$d, sigma)^2) / 4) + p / nrow(z) / 2
    ends <- stats::median(fit$d^2) * c(0.01, 10)
    while (excess(ends[1]) < 0 && ends[1] > 0) ends[1] <- ends[1] / 10
    while (excess(ends[2]) > 0) ends[2] <- ends[2] * 10
    c(fit, sigma = stats::uniroot(excess, ends)$root)
  }
  fit <- solved(stats::cov.wt(z[rows, , drop = FALSE]))
  for (round in 1:120) {
    old <- fit
    weights <- 1 - place(old$d, old$sigma)^2
    if (all(weights == 0)) break
    new <- stats::cov.wt(z, weights, method = "ML")
    is_singular <- is.null(rows_fit(z, which(weights > 0)))
    if (is_singular) new$cov <- new$cov * sum(weights) * 0.75 / width else fit <- new <- solved(new)
    if (1 - fit$sigma / old$sigma > 1e-5) next
    blends <- c(list(old), lapply(seq_len(10 - is_singular) / 10, function(share) {
      solved(list(center = (1 - share) * old$center + share * new$center, cov = (1 - share) * old$cov + share * new$cov))
    }))
    fit <- blends[[which.min(vapply(blends, function(blend) blend$sigma, 0))]]
    if (1 - fit$sigma / old$sigma <= 1e-5) break
  }
  fit <- median_scaled(z, fit)
  list(center = c(fit$center %*% root), cov = t(root) %*% fit$cov %*% root, distances = fit$distances)
}

plain_m <- function(z, options) {
  n <- nrow(z)
  p <- ncol(z)
  h <- (n + p + 1) %/% 2
  outer <- sqrt(stats::qchisq(1 - option(options, "rejection", 0.05), p))
  weight <- function(d, inner) ifelse(d <= inner, 1, ifelse(d >= outer, 0, (1 - ((d - inner) / (outer - inner))^2)^2))
  excess <- function(inner) {
    area <- function(f, low, high) if (low < high) stats::integrate(f, low, high, rel.tol = 1e-12)$value else 0
    loss <- Vectorize(function(d) inner^2 / 2 + area(function(t) t * weight(t, inner), inner, d))
    density <- function(d) 2 * d * stats::dchisq(d^2, p)
    within <- area(function(d) d^2 / 2 * density(d), 0, abs(inner)) + area(function(d) loss(d) * density(d), abs(inner), outer)
    within / loss(outer) + 1 - stats::pchisq(outer^2, p) - min(option(options, "breakdown", 0.45), (n - p) / (2 * n))
  }
  inner <- if (excess(outer) >= 0) outer else stats::uniroot(excess, c(-0.9, 1) * outer, tol = 1e-13)$root
  fit <- mve_shape(z, options)
  weights <- rep(1, n)
  for (round in 1:120) {
    d <- fit$d * sqrt(stats::qchisq(h / (n + 1), p)) / sort(fit$d)[h]
    previous <- weights
    weights <- weight(d, inner)
    moments <- stats::cov.wt(z, weights, method = "ML")
    fit <- shaped(z, moments)
    if (max(abs(weights - previous)) <= 1e-3 * max(weights)) break
  }
  factor <- p * sum(weights) / sum((weights * d^2)[weights > 0])
  list(center = moments$center, cov = moments$cov * factor, weights = weights, rounds = round)
}

# The unit normal of the hyperplane through the rows, or NULL if they span none.
normal_through <- function(rows) {
  p <- ncol(rows)
  differences <- t(rows[-p, , drop = FALSE]) - rows[p, ]
  sizes <- apply(abs(differences), 2, max)
  if (any(sizes == 0)) return(NULL)
  differences <- sweep(differences, 2, sizes, "/")
  decomposition <- qr(differences, tol = 0)
  left <- abs(diag(qr.R(decomposition))) / sqrt(colSums(differences^2))
  if (all(left > c(rep(1e-8, p - 2), 1e-13))) qr.qy(decomposition, c(rep(0, p - 1), 1))
}

plain_sde <- function(z, options) {
  n <- nrow(z)
  p <- ncol(z)
  wanted <- option(options, "n_directions", max(1000, ceiling(log(0.01) / log(1 - 0.5^(p + 1)))))
  subsets <- if (wanted == "exact") utils::combn(n, p, simplify = FALSE)
  if (wanted == "exact") wanted <- length(subsets)
  ranks <- p - 1 + (n + 1:2) %/% 2
  t <- sqrt(-2 * log((1 - ranks[1] / n) / 2))
  quantile <- t - sum(c(2.515517, 0.802853, 0.010328) * t^(0:2)) / sum(c(1, 1.432788, 0.189269, 0.001308) * t^(0:3))
  outlyingness <- rep(0, n)
  count <- 0L
  for (attempt in seq_len(if (p == 1) 1 else if (is.null(subsets)) 2 * wanted else wanted)) {
    rows <- subsets[[attempt]]
    while (p > 1 && length(rows) < p) rows <- union(rows, floor(stats::runif(1) * n) + 1)
    if (is.null(normal <- if (p == 1) 1 else normal_through(z[rows, ]))) next
    projections <- c(z %*% normal)
    deviations <- abs(projections - stats::median(projections))
    outlyingness <- pmax(outlyingness, deviations / mean(sort.int(deviations, partial = ranks)[ranks]) * quantile)
    if ((count <- count + 1L) == wanted) break
  }
  limit <- stats::qchisq(option(options, "beta", 0.95), p)
  if (sum(outlyingness^2 < limit) <= p) limit <- sort(outlyingness)[(n + p + 1) %/% 2]^2 / 0.64
  place <- pmax(pmin((outlyingness^2 / limit - 0.64) / 0.36, 1), 0)
  weights <- 1 - 3 * place^2 + 2 * place^3
  center <- stats::cov.wt(z, weights)$center
  fit <- median_scaled(z, list(center = center, cov = stats::cov.wt(z, weights^2, center = center)$cov))
  c(fit, list(weights = weights, count = count))
}

fit_plain_bisquare <- function(X, seed = 1, options = list()) adapt_plain(quote(plain_bisquare), X, seed, options)

fit_plain_rocke <- function(X, seed = 1, options = list()) adapt_plain(quote(plain_rocke), X, seed, options)

fit_plain_m <- function(X, seed = 1, options = list()) {
  adapt_plain(quote(plain_m), X, seed, options, function(fit) list(iterations = fit$rounds))
}

fit_plain_sde <- function(X, seed = 1, options = list()) {
  adapt_plain(quote(plain_sde), X, seed, options, function(fit) list(n_directions = fit$count))
}
