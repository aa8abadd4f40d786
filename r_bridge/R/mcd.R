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
  if (!is.null(options[["start"]])) arguments$initHsets <- bquote(cbind(.(as.integer(options[["start"]] + 1))))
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

fit_covMcd <- function(X, seed = 1, options = list()) {
  call <- with_arguments(quote(robustbase::covMcd(X)), mcd_arguments(X, options))
  adapt(call, X, function(fit) mcd_fields(X, function(name) fit[[name]]), seed)
}

fit_CovMcd <- function(X, seed = 1, options = list()) {
  slot_name <- function(name) switch(name, raw.weights = "raw.wt", mcd.wt = "wt", name)
  call <- with_arguments(quote(rrcov::CovMcd(X)), mcd_arguments(X, options))
  adapt(call, X, function(fit) mcd_fields(X, function(name) methods::slot(fit, slot_name(name))), seed)
}
