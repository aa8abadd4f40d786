# Pearson, Spearman and the robust scales.

fit_pearson <- function(X, seed = 1, options = list()) {
  adapt(bquote(stats::cor(.(finite_X(X)))), X, function(correlation) {
    rows <- X[finite_rows(X), , drop = FALSE]
    fields <- scatter_fields(X, colMeans(rows), stats::cov(rows))
    # With nearly collinear columns, the distances from R's covariance would keep too few digits to judge by.
    if (anyNA(correlation) || rcond(correlation) < 1e-10) fields[c("distances", "outliers")] <- NULL
    utils::modifyList(fields, list(correlation = correlation))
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

# Qn in double precision, with robustbase's constants. robustbase's own value says where to look for the exact one.
double_Qn <- function(x, mu.too = FALSE) {
  unscaled <- function(x) robustbase::Qn(x, constant = 1, finite.corr = FALSE)
  grid <- seq_along(x) # whole numbers, which single precision holds exactly
  constant <- robustbase::Qn(grid) / unscaled(grid)
  k <- choose(length(x) %/% 2 + 1, 2)
  runs <- rle(sort(x))
  value <- runs$values
  count <- as.double(runs$lengths)
  near <- unscaled(x)
  margin <- 1e-6 * near + 1e-15 * abs(value)
  low <- pmax(findInterval(value + near - margin, value), seq_along(value))
  high <- findInterval(value + near + margin, value)
  below <- sum(choose(count, 2), count * (cumsum(count)[low] - cumsum(count)))
  i <- rep(seq_along(value), high - low)
  j <- sequence(high - low, low + 1)
  gaps <- value[j] - value[i]
  sorted <- order(gaps)
  kth <- if (near == 0) 0 else gaps[sorted][which(below + cumsum((count[i] * count[j])[sorted]) >= k)[1]]
  c(if (mu.too) stats::median(x), constant * kth)
}
