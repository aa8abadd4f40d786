# The MCD: robustbase::covMcd and rrcov::CovMcd.

mcd_arguments <- function(X, options) {
  if (!is.null(options[["subset"]])) unsupported("R cannot be given the subset.")
  if (isFALSE(options[["reweight"]]) && (ncol(X) == 1 || option(options, "alpha", 0.5) == 1)) {
    unsupported("R ignores raw.only for one column and at alpha = 1.")
  }
  if (identical(options[["nsamp"]], "exact") && nrow(X) >= 2 * option(options, "group_size", 300)) {
    unsupported("R's search is not exact once it splits the rows into groups.")
  }
  arguments <- renamed(options, c(
    alpha = "alpha", nsamp = "nsamp", correction = "use.correction", group_size = "nmini", max_groups = "kmini"
  ))
  if (isFALSE(options[["reweight"]])) arguments$raw.only <- TRUE
  if (!is.null(options[["scale"]])) {
    scales <- list(qn = quote(robustbase::Qn), tau = quote(robustbase::scaleTau2), double_qn = quote(double_Qn))
    arguments$scalefn <- scales[[options[["scale"]]]]
  }
  if (!is.null(options[["start"]])) arguments$initHsets <- {
    rows <- match(options[["start"]] + 1, which(finite_rows(X))) # R counts only the complete rows
    bquote(cbind(.(rows)))
  }
  arguments
}

# `part(name)` reads one part of a fit by covMcd's name for it.
mcd_fields <- function(X, part) {
  used <- finite_rows(X)
  as_flags <- function(weights, kept) if (length(weights)) per_row((weights == 1) == kept, used, FALSE)
  exact_fit <- !is.null(part("singularity"))
  list(
    used = used, h = as.integer(part("quan")), exact_fit = exact_fit,
    subset = if (is.numeric(part("best"))) vec(which(used)[sort(part("best"))] - 1L),
    objective = as.vector(part("crit")),
    raw_center = vec(part("raw.center")), raw_covariance = part("raw.cov"),
    raw_consistency = part("raw.cnp2")[1], raw_small_sample = part("raw.cnp2")[2],
    raw_distances = per_row(part("raw.mah"), used), weights = as_flags(part("raw.weights"), TRUE),
    consistency = part("cnp2")[1], small_sample = part("cnp2")[2],
    center = vec(part("center")), covariance = part("cov"),
    correlation = if (!exact_fit) correlation_of(part("cov")),
    distances = per_row(part("mah"), used), outliers = as_flags(part("mcd.wt"), FALSE)
  )
}

# The fit with each small-sample factor applied only if it lies in (0, 10].
with_sound_factors <- function(X, options, fit_with) {
  n <- sum(finite_rows(X))
  alpha <- option(options, "alpha", 0.5)
  factors <- c(robustbase::.MCDcnp2(ncol(X), n, alpha), robustbase::.MCDcnp2.rew(ncol(X), n, alpha))
  is_sound <- option(options, "correction", TRUE) & factors > 0 & factors <= 10
  fields <- fit_with(utils::modifyList(options, list(correction = is_sound[1], sound_factors = NULL)))
  if (isFALSE(options[["reweight"]]) || sum(fields$weights) == n) return(fields)
  factor <- if (is_sound[2]) factors[2] else 1
  final <- scatter_fields(X, c(fields$center), fields$covariance * factor / fields$small_sample)
  utils::modifyList(fields, c(final, list(small_sample = factor)))
}

# `function_name` is covMcd's or CovMcd's, and `part(fit, name)` reads its result by covMcd's names.
fit_mcd <- function(X, seed, options, function_name, part) {
  fit_with <- function(options) {
    call <- with_arguments(bquote(.(function_name)(X)), mcd_arguments(X, options))
    adapt(call, X, function(fit) mcd_fields(X, function(name) part(fit, name)), seed)
  }
  if (isTRUE(options[["sound_factors"]])) return(with_sound_factors(X, options, fit_with))
  fields <- fit_with(options)
  if (!isTRUE(options[["converge"]]) || is.null(fields$subset)) return(fields)
  # R's deterministic search has no step limit that matters, so it goes on from where the random one stopped.
  further <- fit_with(utils::modifyList(options, list(nsamp = "deterministic", start = c(fields$subset))))
  utils::modifyList(further, list(next_uniform = fields$next_uniform, call = paste0(fields$call, " # and then from its $best, as initHsets")))
}

fit_covMcd <- function(X, seed = 1, options = list()) fit_mcd(X, seed, options, quote(robustbase::covMcd), `[[`)

fit_CovMcd <- function(X, seed = 1, options = list()) {
  part <- function(fit, name) methods::slot(fit, switch(name, raw.weights = "raw.wt", mcd.wt = "wt", name))
  fit_mcd(X, seed, options, quote(rrcov::CovMcd), part)
}
