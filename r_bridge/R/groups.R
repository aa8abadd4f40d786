# Groups: rrcov's discriminant rules, T2.test and Wilks.test. The option `groups` numbers each row's group from 0.

grouped_table <- function(name, package, column) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  table <- found[[name]]
  list(X = as.matrix(Filter(is.numeric, table[names(table) != column])) + 0, groups = as.integer(factor(table[[column]])) - 1L)
}

# As `adapt`, with more variables for the call than X.
adapt_with <- function(variables, call, X, fields_of, seed) {
  answer <- adapt(bquote(with(.(variables), .(call))), X, fields_of, seed)
  replace(answer, "call", call_text(call, seed))
}

group_control <- function(X, options) {
  method <- option(options, "method", "mcd")
  if (method %in% c("cov_rob", "olive_hawkins")) unsupported("rrcov has no control object for ", method, ".")
  if (method == "stahel_donoho") return(quote(rrcov::CovControlSde()))
  pca_control(X, if (method == "mcdA") "mcd" else method, options[names(options) == "alpha"])
}

need_rows_for_classical <- function(X, options) {
  if (sum(finite_rows(X)) < ncol(X) + length(unique(options$groups))) unsupported("So few rows have no covariance.")
}

# The posteriors are worked out from the scores, since R's own overflow for a row far from the origin. For the same
# reason the class is that of the largest score: R breaks what it takes for ties at random.
rule_fields <- function(X, options, center, covariance, prior, scores) {
  used <- finite_rows(X)
  posterior <- exp(scores - apply(scores, 1, max))
  predicted <- max.col(scores, "first") - 1L
  levels <- seq_along(prior) - 1
  list(
    used = used, prior = vec(prior), center = center, covariance = covariance,
    posterior = per_row(posterior / rowSums(posterior), used), predicted = per_row(predicted, used, -1L),
    confusion = unclass(table(factor(options$groups[used], levels), factor(predicted, levels)))
  )
}

adapt_rule <- function(call, X, seed, options) {
  if (!is.null(options[["prior"]])) call$prior <- options[["prior"]]
  if (!all(is.finite(X))) { # only Linda's default leaves out incomplete rows, and it counts them in the priors
    call[[2]] <- finite_X(X)
    call[[3]] <- quote(groups[rowSums(!is.finite(X)) == 0])
    if (is.null(call$prior)) call$prior <- quote(c(proportions(table(groups))))
  }
  adapt_with(list(groups = factor(options$groups)), call, X, seed = seed, function(fit) {
    scores <- rrcov::predict(fit, X[finite_rows(X), , drop = FALSE])@x
    covariance <- if (is.matrix(fit@cov)) fit@cov else aperm(fit@cov, c(3, 1, 2))
    rule_fields(X, options, fit@center, covariance, fit@prior, scores)
  })
}

fit_Linda <- function(X, seed = 1, options = list()) {
  call <- with_arguments(quote(rrcov::Linda(X, groups)), renamed(options, c(alpha = "alpha")))
  method <- option(options, "method", "mcd")
  if (method %in% c("mcdA", "ogk", "mrcd")) call$method <- method else if (method != "mcd") call$cov.control <- group_control(X, options)
  adapt_rule(call, X, seed, options)
}

fit_QdaCov <- function(X, seed = 1, options = list()) {
  adapt_rule(bquote(rrcov::QdaCov(X, groups, method = .(group_control(X, options)))), X, seed, options)
}

fit_LdaClassic <- function(X, seed = 1, options = list()) {
  need_rows_for_classical(X, options)
  adapt_rule(quote(rrcov::LdaClassic(X, groups)), X, NULL, options)
}

fit_QdaClassic <- function(X, seed = 1, options = list()) {
  need_rows_for_classical(X, options)
  adapt_rule(quote(rrcov::QdaClassic(X, groups)), X, NULL, options)
}

fit_T2.test <- function(X, seed = 1, options = list()) {
  call <- quote(rrcov::T2.test(X))
  mu <- rep_len(option(options, "mu", 0), ncol(X))
  if (!is.null(options[["Y"]])) { # R ignores mu beside a second sample
    call <- if (any(mu != 0)) bquote(rrcov::T2.test(sweep(X, 2, .(mu)), Y)) else quote(rrcov::T2.test(X, Y))
  } else if (any(mu != 0)) {
    call$mu <- mu
  }
  if (identical(options[["method"]], "mcd")) call$method <- "mcd"
  adapt_with(list(Y = options[["Y"]]), call, X, seed = seed, function(test) {
    center <- test$estimate + if (is.null(options[["Y"]])) 0 else rbind(mu, 0)
    list(
      center = center, statistic = test$statistic[[1]], scaled_statistic = test$statistic[[2]],
      df = vec(test$parameter + 0), p_value = test$p.value[[1]]
    )
  })
}

fit_Wilks.test <- function(X, seed = 1, options = list()) {
  approximation <- option(options, "approximation", "bartlett")
  call <- with_arguments(quote(rrcov::Wilks.test(X, groups)), renamed(options, c(method = "method", n_simulations = "nrep")))
  if (identical(call$method, "classical")) call$method <- NULL
  if (approximation != "bartlett") call$approximation <- if (approximation == "rao") "Rao" else approximation
  if (!is.null(null <- options[["null"]])) call <- with_arguments(call, list(xd = null[1], xq = null[2]))
  adapt_with(list(groups = factor(options$groups)), call, X, seed = seed, function(test) {
    center <- test$estimate[order(as.numeric(rownames(test$estimate))), , drop = FALSE]
    scaled <- if (approximation == "rao") c(test$statistic, test$parameter) else test$parameter
    list(
      center = center, statistic = test$wilks[[1]], scaled_statistic = scaled[[1]], df = vec(unname(scaled[-1])),
      null = if (!is.null(test$xd)) vec(c(test$xd, test$xq)), p_value = test$p.value[[1]]
    )
  })
}

# Our rules in plain R, around rrcov's estimators. The option `choices` has what the candidate left out: which columns
# are `fitted`, which groups are `borrowers`, and the rows `aside` from the groups' fits and `pooled_aside`.

# The estimate without the rows set aside. The stream ends where the fit of all the rows leaves it.
estimate_without <- function(control, x, aside) {
  before <- get(".Random.seed", globalenv())
  fit <- try(suppressWarnings(rrcov::restimate(control, x)), silent = TRUE)
  if (any(aside)) {
    after <- get(".Random.seed", globalenv())
    assign(".Random.seed", before, globalenv())
    fit <- rrcov::restimate(control, x[!aside, , drop = FALSE])
    assign(".Random.seed", after, globalenv())
  }
  fit
}

regular_rows <- function(x, fit) squared_distances(x, fit@center, fit@cov) < stats::qchisq(0.975, ncol(x))

group_means <- function(x, groups, rows = TRUE) {
  rows <- rep_len(rows, nrow(x))
  rows <- rows | !groups %in% groups[rows]
  rowsum(x[rows, , drop = FALSE], groups[rows]) / tabulate(groups[rows])
}

median_deviations <- function(x, groups) abs(x - apply(x, 2, function(column) stats::ave(column, groups, FUN = stats::median)))

typical <- function(deviations) apply(deviations, 2, function(d) if (any(d > 0)) stats::median(d[d > 0]) else Inf)

robust_groups <- function(x, groups, control, pooling, choices) {
  numbers <- seq_len(max(groups))
  deviations <- median_deviations(x, groups)
  remoteness <- colSums(t(deviations) / typical(deviations))
  reach <- stats::ave(remoteness, groups, FUN = function(r) sort(r)[length(r) %/% 2 + 1])
  center <- group_means(x, groups, remoteness <= reach * (1 + 1e-9))
  regular <- rep(TRUE, nrow(x))
  covariances <- list()
  for (j in numbers) {
    rows <- x[groups == j, , drop = FALSE]
    fit <- estimate_without(control, rows, choices$aside[groups == j])
    if (choices$borrowers[j]) next
    center[j, ] <- fit@center
    covariances[[j]] <- fit@cov
    if (pooling != "refit") regular[groups == j] <- regular_rows(rows, fit)
  }
  if (pooling == "refit" || any(choices$borrowers)) {
    counts <- tabulate(groups)[groups] > 1
    residuals <- (x - center[groups, ])[counts, , drop = FALSE]
    pooled <- estimate_without(control, residuals, choices$pooled_aside[counts])
    takes_it <- pooling == "refit" | choices$borrowers
    regular[counts & takes_it[groups]] <- regular_rows(residuals, pooled)[takes_it[groups][counts]]
    covariances[takes_it] <- list(pooled@cov)
    if (pooling == "refit") center <- sweep(center, 2, pooled@center, "+")
    refined <- choices$borrowers & numbers %in% groups[regular]
    center[refined, ] <- group_means(x, groups, regular)[refined, ]
  }
  if (pooling == "average") {
    counts <- tabulate(groups[regular], max(groups))
    covariances[] <- list(Reduce(`+`, Map(`*`, covariances, counts)) / sum(counts - 1))
  }
  list(center = center, covariances = covariances, regular = regular)
}

# The centres and covariances in all the columns, of which the `measured` ones are not redundant.
plain_groups <- function(X, groups, options, pooling) {
  choices <- options[["choices"]]
  used <- finite_rows(X)
  x <- X[used, , drop = FALSE]
  groups <- groups[used] + 1
  is_robust <- !identical(options[["method"]], "classical")
  fitted <- is_robust & choices$fitted
  fit <- list(center = matrix(0, max(groups), 0), covariances = list(matrix(0, 0, 0)), regular = rep(TRUE, nrow(x)))
  if (any(fitted)) fit <- robust_groups(x[, fitted, drop = FALSE], groups, eval(group_control(X, options)), pooling, choices)
  if (is_robust && !all(fitted)) {
    deviations <- median_deviations(x[, !fitted, drop = FALSE], groups)
    fit$regular <- fit$regular & colSums(t(deviations) > 10 * typical(deviations[fit$regular, , drop = FALSE])) == 0
  }
  means <- group_means(x, groups, fit$regular)
  offsets <- (x - means[groups, ])[fit$regular, , drop = FALSE]
  slopes <- qr.coef(qr(offsets[, fitted, drop = FALSE]), offsets)
  shared <- crossprod(offsets - offsets[, fitted, drop = FALSE] %*% slopes) / (nrow(offsets) - max(groups))
  covariances <- lapply(seq_len(max(groups)), function(j) {
    if (!is_robust && pooling == "none" && !choices$borrowers[j]) return(stats::cov(x[groups == j, , drop = FALSE]))
    t(slopes) %*% fit$covariances[[min(j, length(fit$covariances))]] %*% slopes + shared
  })
  spanned <- qr(scale(x[fit$regular, , drop = FALSE], scale = FALSE))
  list(
    x = x, groups = groups, regular = fit$regular, measured = spanned$pivot[seq_len(spanned$rank)],
    center = means + (fit$center - means[, fitted, drop = FALSE]) %*% slopes, covariances = covariances
  )
}

adapt_plain_rule <- function(X, seed, options, pooling) {
  answer <- adapt_with(options, bquote(plain_groups(X, groups, .(options), .(pooling))), X, seed = seed, function(fit) {
    prior <- option(options, "prior", tabulate(options$groups + 1) / nrow(X))
    m <- fit$measured
    scores <- vapply(seq_along(prior), function(j) {
      distances <- squared_distances(fit$x[, m, drop = FALSE], fit$center[j, m], fit$covariances[[j]][m, m, drop = FALSE])
      log(prior[j]) - (attr(distances, "log_det") + c(distances)) / 2
    }, numeric(nrow(fit$x)))
    stacked <- aperm(array(unlist(fit$covariances), c(ncol(X), ncol(X), length(prior))), c(3, 1, 2))
    rule_fields(X, options, fit$center, if (pooling == "none") stacked else fit$covariances[[1]], prior, scores)
  })
  in_plain_words(answer)
}

# The stream is no part of a smaller problem's answer, and the call holds all the choices.
in_plain_words <- function(answer) utils::modifyList(answer, list(next_uniform = NULL, call = "plain_groups(X, groups)"))

fit_plain_lda <- function(X, seed = 1, options = list()) {
  adapt_plain_rule(X, seed, options, if (identical(options[["method"]], "mcdA")) "average" else "refit")
}

fit_plain_qda <- function(X, seed = 1, options = list()) adapt_plain_rule(X, seed, options, "none")

fit_plain_t2 <- function(X, seed = 1, options = list()) {
  call <- bquote(plain_groups(X, rep(0, nrow(X)), .(c(options, alpha = 0.75)), "none"))
  in_plain_words(adapt(call, X, seed = seed, function(fit) {
    m <- fit$measured
    offset <- (fit$center - option(options, "mu", 0))[m]
    list(center = fit$center, statistic = nrow(fit$x) * sum(offset * solve(fit$covariances[[1]][m, m], offset)))
  }))
}

fit_plain_wilks <- function(X, seed = 1, options = list()) {
  in_plain_words(adapt(bquote(plain_groups(X, .(options$groups), .(options), "refit")), X, seed = seed, function(fit) {
    x <- fit$x[fit$regular, fit$measured]
    outcome <- summary(stats::manova(x ~ factor(fit$groups[fit$regular])), test = "Wilks")
    list(center = group_means(fit$x, fit$groups, fit$regular), statistic = outcome$stats[1, "Wilks"])
  }))
}
