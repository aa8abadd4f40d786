# OGK: robustbase::covOGK and rrcov::CovOgk.

# The scale function, and the pairwise covariance built on it. Without the latter both packages keep the tau scale there.
ogk_functions <- function(options) {
  scale <- switch(option(options, "scale", "tau"),
    tau = quote(robustbase::scaleTau2), mad = quote(robustbase::s_mad), qn = quote(robustbase::s_Qn),
    double_qn = quote(double_Qn)
  )
  list(scale = scale, pairwise = bquote(function(x, y, ...) robustbase::covGK(x, y, scalefn = .(scale))))
}

ogk_control <- function(options) {
  arguments <- renamed(options, c(n_iter = "niter", beta = "beta"))
  scale <- option(options, "scale", "tau")
  if (identical(options[["pairwise"]], "quadrant")) arguments$svrob <- "qc"
  if (scale == "mad") {
    arguments$smrob <- "s_mad"
  } else if (scale != "tau") {
    if (!is.null(arguments$svrob)) unsupported("CovOgk has the quadrant correlation only with the tau scale and the MAD.")
    if (option(options, "n_iter", 2) > 2) unsupported("With a scale function, CovOgk stops at two iterations.")
    functions <- ogk_functions(options)
    arguments$mrob <- bquote(function(x) .(functions$scale)(x, mu.too = TRUE))
    arguments$vrob <- functions$pairwise
  }
  with_arguments(quote(rrcov::CovControlOgk()), arguments)
}

ogk_fields <- function(X, options, raw_center, raw_cov, raw_distances, weights, center, cov) {
  used <- finite_rows(X)
  raw <- list(
    raw_center = vec(raw_center), raw_covariance = raw_cov, raw_distances = per_row(raw_distances, used)
  )
  if (isFALSE(options[["reweight"]])) return(c(raw, scatter_fields(X, raw_center, raw_cov)))
  c(raw, list(weights = per_row(weights == 1, used, FALSE)), scatter_fields(X, center, cov, weights == 1))
}

fit_CovOgk <- function(X, seed = 1, options = list()) {
  need_two_columns(X)
  control <- ogk_control(options)
  call <- if (length(control) == 1) quote(rrcov::CovOgk(X)) else bquote(rrcov::CovOgk(X, control = .(control)))
  adapt(call, X, function(fit) {
    ogk_fields(X, options, fit@raw.center, fit@raw.cov, fit@raw.mah, fit@raw.wt, fit@center, fit@cov)
  })
}

# covOGK leaves its raw covariance unscaled; here it gets CovOgk's factor, so that both forms have the same fields.
fit_covOGK <- function(X, seed = 1, options = list()) {
  need_two_columns(X)
  if (identical(options[["pairwise"]], "quadrant")) unsupported("covOGK has no quadrant correlation.")
  functions <- ogk_functions(options)
  call <- bquote(robustbase::covOGK(.(finite_X(X)), sigmamu = .(functions$scale), rcov = .(functions$pairwise)))
  if (!is.null(options[["n_iter"]])) call$n.iter <- options[["n_iter"]]
  if (!is.null(options[["beta"]])) {
    call$weight.fn <- bquote(function(d, p, ...) robustbase::hard.rejection(d, p, beta = .(options[["beta"]])))
  }
  adapt(call, X, function(fit) {
    factor <- stats::median(fit$distances) / stats::qchisq(0.5, ncol(X))
    fields <- ogk_fields(X, options, fit$center, fit$cov * factor, fit$distances, fit$weights, fit$wcenter, fit$wcov)
    c(fields, list(raw_consistency = factor))
  })
}

# Neither package takes one column, where OGK has nothing to orthogonalise. This is its definition there.
fit_ogk_of_one_column <- function(X, seed = 1, options = list()) {
  call <- bquote(.(ogk_functions(options)$scale)(.(finite_X(X))[, 1], mu.too = TRUE))
  adapt(call, X, function(estimates) {
    x <- X[finite_rows(X), 1]
    distances <- ((x - estimates[1]) / estimates[2])^2
    factor <- stats::median(distances) / stats::qchisq(0.5, 1)
    kept <- distances < factor * stats::qchisq(option(options, "beta", 0.9), 1)
    variance <- mean((x[kept] - mean(x[kept]))^2)
    ogk_fields(X, options, estimates[1], matrix(estimates[2]^2 * factor), distances, kept, mean(x[kept]), matrix(variance))
  })
}
