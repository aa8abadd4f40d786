# Shared by the adapters. An adapter is fit_<reference>(X, seed, options): it takes Python's option names and returns
# Python's field names, with rows counted from 0, and `call`, the text of the call that it made.

home <- environment() # where the functions of all these files are

option <- function(options, name, default) if (is.null(options[[name]])) default else options[[name]]

# The options that were given, under R's names. `names` maps Python's to R's.
renamed <- function(options, names) {
  given <- intersect(names(names), names(Filter(Negate(is.null), options)))
  stats::setNames(options[given], names[given])
}

with_arguments <- function(call, arguments) as.call(c(as.list(call), arguments))

call_text <- function(call, seed = NULL) {
  text <- paste(trimws(deparse(call, width.cutoff = 500)), collapse = " ")
  if (is.null(seed)) text else sprintf("set.seed(%.0f); %s", seed, text)
}

# Evaluates `call` on X, and returns fields_of(its result) with the call's text.
adapt <- function(call, X, fields_of, seed = NULL) {
  signalCondition(structure(class = c("reference_call", "condition"), list(call = call))) # for the benchmark
  if (!is.null(seed)) set.seed(seed)
  text <- call_text(call, seed)
  # Marked, so that a mistake in an adapter is never taken for a failure of the reference.
  fit <- tryCatch(eval(call, list(X = X), home), error = function(e) {
    e$reference_call <- text
    stop(e)
  })
  c(list(next_uniform = if (!is.null(seed)) stats::runif(1), call = text), fields_of(fit))
}

# The reference has nothing that corresponds to this case, which is then not run.
unsupported <- function(...) stop(errorCondition(paste0(...), class = "unsupported"))

need_two_columns <- function(X) if (ncol(X) < 2) unsupported("This reference needs at least two columns.")

finite_rows <- function(X) rowSums(!is.finite(X)) == 0

# For references that do not leave out rows with NA or Inf themselves.
finite_X <- function(X) if (all(is.finite(X))) quote(X) else quote(X[rowSums(!is.finite(X)) == 0, , drop = FALSE])

# Lines up values of the rows used with the rows of the input.
per_row <- function(values, used, fill = NA) {
  if (is.null(values) || NROW(values) == length(used)) return(values)
  rows <- replace(rep(NA, length(used)), used, seq_len(sum(used)))
  if (is.matrix(values)) values[rows, , drop = FALSE] else replace(values[rows], !used, fill)
}

# A vector that stays an array in Python even at length 1.
vec <- function(x) if (!is.null(x)) array(x, length(x))

correlation_of <- function(S) if (isTRUE(all(diag(S) > 0))) S / tcrossprod(sqrt(diag(S)))

# The final fields of a location and scatter. Distances are left out where the scatter cannot be inverted.
# `kept` marks the rows of which the scatter is a multiple of the covariance, where there are such.
scatter_fields <- function(X, center, S, kept = NULL) {
  used <- finite_rows(X)
  distances <- tryCatch(squared_distances(X[used, , drop = FALSE], center, S, kept), error = function(e) NULL)
  list(
    used = used, center = vec(center), covariance = S, correlation = correlation_of(S),
    distances = per_row(distances, used),
    outliers = if (!is.null(distances)) per_row(distances >= stats::qchisq(0.975, ncol(X)), used, FALSE)
  )
}
