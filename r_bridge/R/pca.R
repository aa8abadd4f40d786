# PCA (rrcov::PcaCov), rotations, and the paper's psi, which is written here from its definition.

# Where stats::varimax has stalled, its loadings are taken on to the optimum by Kaiser's turns of pairs of columns.
# Otherwise NULL.
finished_varimax <- function(loadings, normalize) {
  loadings <- unclass(stats::varimax(loadings, normalize)$loadings)
  lengths <- sqrt(rowSums(loadings^2))
  if (!normalize) lengths <- max(lengths)
  Z <- loadings / lengths
  criterion <- function(Z) sum(Z^4) - sum(colSums(Z^2)^2) / nrow(Z)
  turned <- function(Z, pair) {
    w <- complex(real = Z[, pair[1]], imaginary = Z[, pair[2]])
    moment <- sum((w^2 - mean(w^2))^2)
    if (Mod(moment) >= 1e-10 * nrow(Z)) w <- w * exp(-1i * Arg(moment) / 4)
    Z[, pair] <- cbind(Re(w), Im(w))
    Z
  }
  pairs <- utils::combn(ncol(Z), 2, simplify = FALSE)
  best <- max(vapply(pairs, function(pair) criterion(turned(Z, pair)), 0))
  if (best <= 1.001 * criterion(Z) + 1e-14) return(NULL)
  for (sweep in 1:1000) {
    before <- Z
    Z <- Reduce(turned, pairs, Z)
    if (max(abs(Z - before)) < 1e-13) break
  }
  Z * lengths
}

# What R's rotation is to start from: the loadings, or with the option finish_rotation the optimum, which it then keeps.
rotation_start <- function(loadings, options) {
  finished <- if (isTRUE(options[["finish_rotation"]])) finished_varimax(loadings, option(options, "normalize", TRUE))
  if (is.null(finished)) loadings else finished
}

rotated <- function(loadings, options) {
  if (is.null(options[["rotation"]]) || ncol(loadings) < 2) return(loadings)
  if (options[["rotation"]] == "oblimin") return(unclass(GPArotation::oblimin(loadings)$loadings)[, ])
  rotate <- switch(options[["rotation"]], varimax = stats::varimax, promax = stats::promax)
  unclass(rotate(rotation_start(loadings, options))$loadings)
}

# The least total cost of matching rows to columns one to one. Rows join one at a time, each by the cheapest chain
# of moves (Bellman and Ford) that ends in a free column.
cheapest_matching <- function(cost) {
  k <- nrow(cost)
  owner <- rep(NA, k) # the row of each column
  for (row in seq_len(k)) {
    price <- cost[row, ]
    from <- rep(NA, k) # the column whose owner moves here
    for (pass in seq_len(row - 1)) {
      for (j in which(!is.na(owner))) {
        moved <- price[j] + cost[owner[j], ] - cost[owner[j], j]
        cheaper <- moved < price - 1e-14 * max(cost)
        price[cheaper] <- moved[cheaper]
        from[cheaper] <- j
      }
    }
    j <- which.min(ifelse(is.na(owner), price, Inf))
    while (!is.na(from[j])) {
      owner[j] <- owner[from[j]]
      j <- from[j]
    }
    owner[j] <- row
  }
  sum(cost[cbind(owner, seq_len(k))])
}

# The narrower matrix is filled with columns of zeros.
psi <- function(loadings, reference, aggregate = "rss") {
  k <- max(ncol(loadings), ncol(reference))
  widen <- function(M) cbind(M, matrix(0, nrow(M), k - ncol(M)))
  L <- widen(abs(loadings))
  cost <- matrix(apply(widen(reference), 2, function(column) colSums((L - column)^2)), k)
  if (aggregate == "sum") cheapest_matching(sqrt(cost)) else sqrt(cheapest_matching(cost))
}

fit_psi <- function(X, seed = 1, options = list()) {
  reference <- options[["reference"]]
  if (is.list(reference)) reference <- do.call(rbind, reference)
  reference <- bquote(matrix(.(c(reference)), .(nrow(X))))
  call <- with_arguments(bquote(psi(X, .(reference))), renamed(options, c(aggregate = "aggregate")))
  adapt(call, X, function(value) list(value = value))
}

fit_varimax <- function(X, seed = 1, options = list()) {
  X <- rotation_start(X, options)
  call <- with_arguments(quote(stats::varimax(X)), renamed(options, c(normalize = "normalize")))
  adapt(call, X, function(fit) list(value = unclass(fit$loadings)))
}

# With the option search_unit, the search runs on the loadings in that unit, and goes on at 32 times their size.
fit_oblimin <- function(X, seed = 1, options = list()) {
  arguments <- renamed(options, c(gamma = "gam", normalize = "normalize"))
  call_on <- function(A, ...) with_arguments(bquote(GPArotation::oblimin(.(A))), c(arguments, ...))
  call <- call_on(quote(X))
  size <- 1
  if (!is.null(unit <- options[["search_unit"]])) {
    size <- 32 / unit
    call <- call_on(bquote(X * .(size)), Tmat = bquote(.(call_on(bquote(X / .(unit))))$Th))
  }
  adapt(call, X, function(fit) list(value = unclass(fit$loadings)[, ] / size, correlations = fit$Phi))
}

classes <- new.env() # for the S4 class below

# A control object through which PcaCov uses any function that returns `center` and `cov`.
control_for <- function(estimator, ...) {
  if (!exists(".packageName", classes, inherits = FALSE)) {
    classes$.packageName <- ".GlobalEnv" # which tells R that there is no package to load
    loadNamespace("rrcov")
    methods::setClass("FunctionControl", contains = "CovControl", slots = c(fit = "function"), where = classes)
    methods::setMethod(rrcov::restimate, "FunctionControl", where = classes, function(obj, x, ...) {
      fit <- obj@fit(x)
      methods::initialize(rrcov::CovClassic(x), center = fit$center, cov = fit$cov)
    })
  }
  methods::new(methods::getClass("FunctionControl", where = classes), fit = function(x) estimator(x, ...))
}

# PcaCov takes its estimator as a control object, whose call comes from pca_control_<estimator>(X, options).
pca_control <- function(X, estimator, options) {
  lacking <- intersect(names(options), c("start", "group_size", "max_groups"))
  if (isFALSE(options[["reweight"]])) lacking <- c(lacking, "reweight")
  if (length(lacking)) unsupported("PcaCov cannot pass on the option ", toString(lacking), ".")
  make <- get0(paste0("pca_control_", estimator), home)
  if (is.null(make)) unsupported("PcaCov cannot use the estimator ", estimator, ".")
  make(X, options)
}

pca_control_pearson <- function(X, options) NULL

pca_control_ogk <- function(X, options) ogk_control(options)

pca_control_olive_hawkins <- function(X, options) {
  with_arguments(quote(control_for(olive_hawkins)), olive_hawkins_arguments(options))
}

pca_control_mcd <- function(X, options) {
  if (!is.null(options[["scale"]])) unsupported("PcaCov cannot pass on the option scale.")
  with_arguments(quote(rrcov::CovControlMcd()), mcd_arguments(X, options))
}

count_components <- function(eigenvalues, rule) {
  if (rule == "kaiser") return(max(1, sum(eigenvalues > mean(eigenvalues) * (1 + 1e-12))))
  if (rule >= 1) rule else 1 + sum(cumsum(eigenvalues) / sum(eigenvalues) < rule)
}

fit_PcaCov <- function(X, seed = 1, options = list()) {
  need_two_columns(X)
  if (is.null(given <- options[["estimate"]])) {
    control <- pca_control(X, option(options, "estimator", "mcd"), option(options, "estimator_options", list()))
  } else { # a centre and covariance to use instead; nothing is drawn
    seed <- NULL
    control <- bquote(control_for(function(x) list(center = .(c(given$center)), cov = .(given$covariance))))
  }
  arguments <- renamed(options, c(k = "k", standardize = "scale", quantile = "crit.pca.distances"))
  if (identical(arguments[["k"]], "auto")) arguments$k <- 0
  call <- with_arguments(bquote(rrcov::PcaCov(.(finite_X(X)))), c(arguments, list(cov.control = control)))
  k <- option(options, "k", 1)
  if (k == "kaiser" || (is.numeric(k) && k < 1)) { # PcaCov lacks these rules, so they are applied to its eigenvalues
    call$k <- NULL
    call$k <- adapt(call, X, function(fit) list(k = count_components(fit@eigenvalues, k)), seed)$k
  }
  adapt(call, X, seed = seed, function(fit) {
    used <- finite_rows(X)
    # With every component that has variance, orthogonal distances are mostly rounding error, and so is their cut-off.
    partial <- fit@k < sum(fit@eig0 > 1e-13 * fit@eig0[1])
    list(
      used = used, center = vec(fit@center), k = as.integer(fit@k), eigenvalues = vec(fit@eigenvalues),
      scale = vec(rep_len(if (is.numeric(fit@scale)) fit@scale else 1, ncol(X))), all_eigenvalues = vec(fit@eig0),
      explained_variance_ratio = vec(fit@eigenvalues / fit@totvar0), components = fit@loadings,
      loadings = rotated(fit@loadings %*% diag(sqrt(fit@eigenvalues), fit@k), options),
      scores = per_row(fit@scores, used), score_distances = per_row(fit@sd, used), score_cutoff = fit@cutoff.sd,
      orthogonal_distances = if (partial) per_row(fit@od, used), orthogonal_cutoff = if (partial) fit@cutoff.od,
      outliers = per_row(!fit@flag, used, FALSE)
    )
  })
}
