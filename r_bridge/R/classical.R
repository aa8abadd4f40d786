# Pearson, Spearman and the robust scales.

fit_pearson <- function(X, seed = 1, options = list()) {
  adapt(bquote(stats::cor(.(finite_X(X)))), X, function(correlation) {
    rows <- X[finite_rows(X), , drop = FALSE]
    utils::modifyList(scatter_fields(X, colMeans(rows), stats::cov(rows)), list(correlation = correlation))
  })
}

fit_spearman <- function(X, seed = 1, options = list()) {
  adapt(bquote(stats::cor(.(finite_X(X)), method = "spearman")), X, function(correlation) {
    list(used = finite_rows(X), correlation = correlation)
  })
}

fit_scale <- function(X, scale) adapt(bquote(apply(X, 2, .(scale))), X, function(value) list(value = vec(value)))

fit_mad <- function(X, seed = 1, options = list()) fit_scale(X, quote(stats::mad))

fit_Qn <- function(X, seed = 1, options = list()) fit_scale(X, quote(robustbase::Qn))

fit_scaleTau2 <- function(X, seed = 1, options = list()) fit_scale(X, quote(robustbase::scaleTau2))

# Qn by its definition, in double precision and with robustbase's constants. Takes O(n^2) memory.
double_Qn <- function(x, mu.too = FALSE) {
  grid <- seq_along(x) # whole numbers, which single precision holds exactly
  constant <- robustbase::Qn(grid) / robustbase::Qn(grid, constant = 1, finite.corr = FALSE)
  k <- choose(length(x) %/% 2 + 1, 2)
  c(if (mu.too) stats::median(x), constant * sort(c(stats::dist(x, "manhattan")), partial = k)[k])
}
