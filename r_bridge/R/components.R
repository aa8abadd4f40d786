# rrcov's PCA methods that need no covariance estimate: PcaHubert, PcaLocantore, PcaGrid, PcaProj and PcaClassic.

# `k` and `scale` as rrcov takes them, and `names` for a method's own options.
component_arguments <- function(options, names = character()) {
  arguments <- renamed(options, c(k = "k", standardize = "scale", quantile = "crit.pca.distances", names))
  if (identical(arguments[["k"]], "auto")) arguments$k <- 0
  k <- option(arguments, "k", 0)
  if (!is.numeric(k) || k != round(k)) unsupported("This reference has no such rule for k.")
  scale <- arguments[["scale"]]
  if (is.character(scale)) {
    arguments$scale <- switch(scale, sd = quote(stats::sd), mad = quote(stats::mad), qn = quote(robustbase::Qn))
  }
  arguments
}

signs_of <- function(loadings) apply(loadings, 2, function(column) sign(column[which.max(abs(column))]))

component_fields <- function(fit, X, options) {
  used <- finite_rows(X)
  k <- fit@k
  partial <- fit@cutoff.od > 1e-12 * sqrt(fit@eigenvalues[1]) # otherwise it is a quantile of rounding errors, or unused
  spectrum <- fit@eig0[fit@eig0 > 1e-12 * fit@eig0[1] | seq_along(fit@eig0) <= k] # the rest is a matter of rounding
  signs <- signs_of(fit@loadings) # PcaHubert's are LAPACK's
  components <- sweep(unclass(fit@loadings), 2, signs, "*")
  list(
    used = used, center = vec(fit@center), k = as.integer(k), eigenvalues = vec(fit@eigenvalues),
    scale = vec(rep_len(if (is.numeric(fit@scale)) fit@scale else 1, ncol(X))),
    all_eigenvalues = if (length(spectrum)) vec(spectrum), components = components,
    explained_variance_ratio = if (length(spectrum)) vec(spectrum[seq_len(k)] / fit@totvar0),
    loadings = rotated(components %*% diag(sqrt(fit@eigenvalues), k), options),
    scores = per_row(sweep(fit@scores, 2, signs, "*"), used),
    score_distances = per_row(fit@sd, used), score_cutoff = fit@cutoff.sd,
    orthogonal_distances = if (partial) per_row(fit@od, used), orthogonal_cutoff = if (partial) fit@cutoff.od,
    outliers = per_row(!fit@flag, used, FALSE)
  )
}

fit_PcaHubert <- function(X, seed = 1, options = list()) {
  if ("k" %in% names(options) && is.null(options[["k"]])) options$k <- option(options, "kmax", 10)
  arguments <- component_arguments(options, c(kmax = "kmax", alpha = "alpha", n_directions = "maxdir", use_mcd = "mcd"))
  call <- with_arguments(bquote(rrcov::PcaHubert(.(finite_X(X)))), arguments)
  adapt(call, X, function(fit) {
    signs <- if (isTRUE(options[["as_r"]])) vec(signs_of(fit@loadings))
    c(component_fields(fit, X, options), list(h = as.integer(fit@quan), signs = signs))
  }, seed)
}

fit_PcaClassic <- function(X, seed = 1, options = list()) {
  call <- with_arguments(bquote(rrcov::PcaClassic(.(finite_X(X)))), component_arguments(options))
  adapt(call, X, function(fit) component_fields(fit, X, options))
}

fit_PcaLocantore <- function(X, seed = 1, options = list()) {
  call <- with_arguments(bquote(rrcov::PcaLocantore(.(finite_X(X)))), component_arguments(options))
  adapt(call, X, function(fit) component_fields(fit, X, options))
}

# The option `exact_center` replaces pcaPP's search for the spatial median.
fit_pursuit <- function(name, X, options) {
  arguments <- component_arguments(options, c(scale = "method"))
  if (isTRUE(options[["exact_center"]])) arguments$center <- quote(exact_spatial_median)
  call <- with_arguments(bquote(.(name)(.(finite_X(X)))), arguments)
  adapt(call, X, function(fit) component_fields(fit, X, options))
}

fit_PcaGrid <- function(X, seed = 1, options = list()) fit_pursuit(quote(rrcov::PcaGrid), X, options)

fit_PcaProj <- function(X, seed = 1, options = list()) fit_pursuit(quote(rrcov::PcaProj), X, options)

fit_l1median <- function(X, seed = 1, options = list()) {
  search <- if (isTRUE(options[["exact_center"]])) quote(exact_spatial_median) else quote(pcaPP::l1median)
  adapt(bquote(.(search)(.(finite_X(X)))), X, function(center) list(value = vec(center)))
}

fit_promax <- function(X, seed = 1, options = list()) {
  X <- rotation_start(X, options)
  call <- with_arguments(quote(stats::promax(X)), renamed(options, c(power = "m")))
  adapt(call, X, function(fit) list(value = unclass(fit$loadings)))
}

# Euclidean lengths whose squares may be out of range.
row_lengths <- function(X) {
  sizes <- pmax(abs(X)[cbind(seq_len(nrow(X)), max.col(abs(X), "first"))], .Machine$double.xmin)
  sizes * sqrt(rowSums((X / sizes)^2))
}

# Steps until the unit vectors to the rows balance, which shows the point to be the spatial median. They are
# Weiszfeld's, and Newton's where those crawl.
exact_spatial_median <- function(X) {
  origin <- apply(X, 2, stats::median)
  Y <- sweep(X, 2, origin)
  forces <- function(center) {
    offsets <- Y - rep(center, each = nrow(Y))
    distances <- row_lengths(offsets)
    away <- rowSums(offsets != 0) > 0
    units <- offsets[away, , drop = FALSE] / distances[away]
    pull <- colSums(units)
    excess <- sqrt(sum(pull^2)) - sum(!away)
    list(units = units, weights = 1 / distances[away], pull = pull, excess = excess, nearest = which.min(distances))
  }
  center <- numeric(ncol(X))
  for (iteration in 1:5000) {
    here <- forces(center)
    if (here$excess <= 1e-15 * nrow(X)) return(origin + center)
    if (iteration %% 20 == 0 && forces(Y[here$nearest, ])$excess <= 0) return(X[here$nearest, ])
    step <- here$excess * here$pull / sqrt(sum(here$pull^2)) / sum(here$weights)
    if (iteration > 100) {
      hessian <- diag(sum(here$weights), ncol(X)) - crossprod(here$units * sqrt(here$weights))
      newton <- outer(solve(hessian, here$pull, tol = 0), 2^-(0:10))
      excesses <- apply(center + newton, 2, function(point) forces(point)$excess)
      if (min(excesses) < here$excess) step <- newton[, which.min(excesses)]
    }
    center <- center + step
  }
  unsupported("The search for the spatial median does not converge on these data.")
}

# Spherical PCA from its definition: the classical components of the rows' directions from the spatial median, with
# the squared MADs of the scores as eigenvalues, or with `as_r` those of the directions' scores.
spherical <- function(X, k = NULL, scale = FALSE, crit.pca.distances = 0.975, as_r = FALSE) {
  if (isTRUE(scale)) scale <- stats::mad
  if (isFALSE(scale)) scale <- rep(1, ncol(X))
  if (is.function(scale)) scale <- robustbase::doScale(X, stats::median, scale)$scale
  scaled <- sweep(X, 2, scale, "/")
  center <- exact_spatial_median(scaled)
  Y <- sweep(scaled, 2, center)
  directions <- Y / pmax(row_lengths(Y), .Machine$double.xmin)
  decomposed <- svd(sweep(directions, 2, colMeans(directions)))
  axes <- decomposed$v[, decomposed$d > 1e-13 * decomposed$d[1], drop = FALSE]
  if (!ncol(axes)) stop("all rows are equal")
  spectrum <- apply((if (as_r) directions else Y) %*% axes, 2, stats::mad)^2
  by_size <- order(spectrum, decreasing = TRUE)
  spectrum <- spectrum[by_size]
  if (is.null(k)) k <- ncol(axes)
  if (k == 0) k <- min(count_components(spectrum, 0.8), 1 + sum(spectrum > 1e-3 * spectrum[1]))
  components <- axes[, by_size[1:k], drop = FALSE]
  scores <- Y %*% components
  along <- row_lengths(sweep(scores, 2, sqrt(spectrum[1:k]), "/"))
  across <- if (k < ncol(axes)) row_lengths(Y - tcrossprod(scores, components)) else numeric(nrow(X))
  cutoff.sd <- sqrt(stats::qchisq(crit.pca.distances, k))
  cutoff.od <- (stats::median(across^(2 / 3)) + stats::qnorm(crit.pca.distances) * stats::mad(across^(2 / 3)))^1.5
  methods::new(methods::getClass("PcaLocantore", where = asNamespace("rrcov")),
    center = center * scale, scale = scale, loadings = components, eigenvalues = spectrum[1:k], eig0 = spectrum,
    totvar0 = sum(spectrum), k = k, scores = scores, sd = along, od = across, cutoff.sd = cutoff.sd,
    cutoff.od = cutoff.od, flag = along <= cutoff.sd & across <= cutoff.od
  )
}

fit_spherical <- function(X, seed = 1, options = list()) {
  call <- with_arguments(bquote(spherical(.(finite_X(X)))), component_arguments(options, c(as_r = "as_r")))
  adapt(call, X, function(fit) component_fields(fit, X, options))
}
