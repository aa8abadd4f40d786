# The calls that the examples of the installed rrcov make, found by running them.

traced <- new.env()

# Every function of rrcov that fits or tests data.
fitting_functions <- function() {
  names <- getNamespaceExports("rrcov")
  grep("^(Cov(?!Control)|covMest|Pca|Lda|Linda|Qda)|\\.test$", names, perl = TRUE, value = TRUE)
}

# Runs each help page's examples, and keeps their calls in `traced`. `stopped` has the errors of the examples themselves.
trace_examples <- function() {
  suppressPackageStartupMessages(library(rrcov))
  grDevices::pdf(NULL)
  traced$calls <- list()
  stopped <- character()
  pages <- tools::Rd_db("rrcov")
  for (page in names(pages)) {
    scope <- list2env(sapply(fitting_functions(), tracer, page = page), parent = globalenv())
    set.seed(1)
    for (statement in parse(text = utils::capture.output(tools::Rd2ex(pages[[page]])))) {
      outcome <- try(eval(statement, scope), silent = TRUE)
      if (inherits(outcome, "try-error")) stopped <- c(stopped, paste0(page, ": ", trimws(outcome)))
    }
  }
  list(count = length(traced$calls), stopped = as.array(stopped))
}

traced_call <- function(number) traced$calls[[number]]

# Stands in for a function in the examples alone, so that what rrcov calls inside is not counted.
tracer <- function(name, page) {
  force(page)
  function(...) {
    call <- sys.call()
    given <- given_arguments(name, call, parent.frame())
    about <- list(page = page, name = name, text = call_text(call))
    call[[1]] <- base::call("::", quote(rrcov), as.name(name))
    set.seed(1)
    fit <- eval(call, parent.frame())
    traced$calls <- c(traced$calls, list(c(about, given, prefixed("result", main_results(fit)))))
    fit
  }
}

prefixed <- function(prefix, values) if (length(values)) stats::setNames(values, paste0(prefix, ":", names(values)))

# The data as X, with any `groups` or Y; and the other arguments, with the slots of a control object among them.
given_arguments <- function(name, call, frame) {
  is_formula <- inherits(eval(call[[2]], frame), "formula")
  method <- utils::getS3method(name, if (is_formula) "formula" else "default", optional = TRUE, envir = asNamespace("rrcov"))
  arguments <- as.list(match.call(if (is.null(method)) getExportedValue("rrcov", name) else method, call))[-1]
  if (is_formula) {
    of_model <- names(arguments) %in% c("formula", "data", "subset", "na.action")
    model <- eval(as.call(c(quote(stats::model.frame), arguments[of_model])), frame)
    arguments <- c(data_of_model(model), arguments[!of_model])
  }
  values <- lapply(arguments, eval, frame)
  data <- list(X = data.matrix(values[["x"]]) + 0, Y = if (!is.null(values[["y"]])) data.matrix(values[["y"]]) + 0)
  if (!is.null(values[["grouping"]])) data$groups <- as.integer(factor(values[["grouping"]])) - 1L
  c(data, prefixed("argument", plain_values(values[!names(values) %in% c("x", "y", "grouping")])))
}

data_of_model <- function(model) {
  response <- stats::model.response(model)
  if (is.matrix(response)) { # T2.test has the data on the left, and the two samples on the right
    is_first <- as.integer(factor(model[[2]])) == 1
    return(list(x = response[is_first, ], y = response[!is_first, ]))
  }
  x <- stats::model.matrix(stats::terms(model), model)
  list(x = x[, colnames(x) != "(Intercept)", drop = FALSE], grouping = response)
}

# The values that are vectors. An argument takes the place of a control object's slot of the same name.
plain_values <- function(values) {
  plain <- Filter(function(value) is.atomic(value) && length(value), values)
  for (control in Filter(function(value) methods::is(value, "CovControl"), values)) {
    slots <- sapply(methods::slotNames(control), methods::slot, object = control, simplify = FALSE)
    plain <- c(plain, list(control = class(control)[[1]]), plain_values(slots))
  }
  plain[!duplicated(names(plain))]
}

main_results <- function(fit) {
  if (inherits(fit, "htest")) return(list(p_value = fit$p.value[[1]]))
  if (!isS4(fit)) return(list(center = fit$center, covariance = fit$cov))
  if (methods::is(fit, "Pca")) return(list(center = fit@center, eigenvalues = fit@eigenvalues, score_distances = fit@sd))
  covariance <- if (methods::is(fit, "Qda")) aperm(fit@cov, c(3, 1, 2)) else fit@cov
  list(center = fit@center, covariance = covariance, prior = if (methods::.hasSlot(fit, "prior")) fit@prior)
}
