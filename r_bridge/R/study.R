# The R side of a study after the estimate: PCA, rotation and the scores of harness/study/scores.py.

# `references` holds psi's reference for the rotated and the unrotated loadings.
score_scatter <- function(scatter, truth, k, references, varimax_as_r) {
  correlation <- correlation_of(scatter)
  e <- eigen(correlation, symmetric = TRUE)
  eigenvalues <- ifelse(e$values > 1e-13 * e$values[1], e$values, 0) # the root of a rounded zero is 1e-8
  k <- count_components(eigenvalues, k)
  vectors <- e$vectors[, 1:k, drop = FALSE]
  unrotated <- vectors %*% diag(sqrt(eigenvalues[1:k]), k)
  varimax <- rotated(unrotated, list(rotation = "varimax", finish_rotation = !varimax_as_r))
  true_eigenvalues <- eigen(truth, symmetric = TRUE, only.values = TRUE)$values
  unexplained <- ncol(truth) - sum(vectors * (truth %*% vectors))
  fisher <- function(R) atanh(pmin(pmax(R[upper.tri(R)], -1 + 1e-12), 1 - 1e-12))
  c(
    psi(varimax, references$varimax, "rss"), psi(varimax, references$varimax, "sum"),
    psi(unrotated, references$none, "rss"), psi(unrotated, references$none, "sum"),
    if (k < ncol(truth)) unexplained / sum(true_eigenvalues[-(1:k)]) - 1 else 0,
    mean((eigenvalues - true_eigenvalues)^2),
    mean((fisher(correlation) - fisher(truth))^2),
    k
  )
}

# One row of scores for each `scatters[i, , ]`: NaN where R cannot compute them.
study_scores <- function(scatters, truth, k, references, varimax_as_r = FALSE) {
  scores <- apply(scatters, 1, function(scatter) {
    tryCatch(score_scatter(scatter, truth, k, references, varimax_as_r), error = function(e) rep(NaN, 8))
  })
  list(scores = t(scores))
}
