bootstrap <- function(X, times = 20) {
  rows <- replicate(times, sample(nrow(X), replace = TRUE))
  medians <- do.call(rbind, lapply(1:times, function(i) apply(X[rows[, i], , drop = FALSE], 2, median)))
  list(first = rows[, 1], se = apply(medians, 2, sd), medians = medians)
}

summarise <- function(X) {
  list(
    variances = apply(X, 2, var), mad = apply(X, 2, mad), top = apply(X, 2, which.max),
    ranks = rank(X[, 1]), sums = t(apply(X, 2, cumsum)), steps = diff(X[, 1]), sorted = sort(X[, 1]),
    above = X[, 1] > median(X[, 1]), stacked = c(X), quartile = quantile(X[, 1], 0.25)
  )
}

evaluate <- function(X, body) eval(str2lang(body))
