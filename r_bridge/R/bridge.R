# What the worker needs from R: guarded calls, versions and data sets.

# Calls a function by name. Its errors and warnings come back as values.
bridge_answer <- function(name, arguments) {
  warnings <- character()
  keep <- function(w) {
    warnings <<- union(warnings, conditionMessage(w))
    invokeRestart("muffleWarning")
  }
  pack <- function(values) {
    started <- as.double(Sys.time())
    force(values)
    bridge_pack(c(values, list(.seconds = as.double(Sys.time()) - started, .warnings = as.array(warnings))))
  }
  tryCatch(
    pack(withCallingHandlers(do.call(name, arguments, envir = home), warning = keep)),
    error = function(e) {
      kind <- if (inherits(e, "packageNotFoundError")) "missing_package" else "error"
      if (inherits(e, "unsupported")) kind <- "unsupported"
      pack(list(.failure = kind, .message = conditionMessage(e), .call = e$reference_call))
    }
  )
}

# A flat named list as three vectors, since each crossing to Python costs more than the copying.
bridge_pack <- function(values) {
  values <- values[!vapply(values, is.null, NA)]
  kinds <- vapply(values, typeof, "")
  if (!all(kinds %in% c("double", "integer", "logical", "character")) || !all(grepl("^[^\t\n]+$", names(values)))) {
    stop("a function called from Python must return a flat named list of vectors")
  }
  shapes <- vapply(values, function(v) {
    if (!is.null(dim(v))) paste(dim(v), collapse = " ") else if (length(v) == 1) "" else as.character(length(v))
  }, "")
  is_text <- kinds == "character"
  list(
    paste(names(values), kinds, shapes, sep = "\t", collapse = "\n"),
    c(as.double(unlist(values[!is_text], use.names = FALSE)), 0), # never empty, which rpy2 cannot view
    enc2utf8(as.character(unlist(values[is_text], use.names = FALSE)))
  )
}

bridge_versions <- function(packages) {
  packages <- Filter(function(p) nzchar(system.file(package = p)), as.character(packages))
  c(
    list(R = as.character(getRversion())),
    sapply(packages, function(p) as.character(utils::packageVersion(p)), simplify = FALSE),
    list(BLAS = basename(extSoftVersion()[["BLAS"]]))
  )
}

bridge_load <- function(package) {
  loadNamespace(package)
  list()
}

# The numeric columns of each table in a package that has any.
package_datasets <- function(package) {
  loadNamespace(package)
  found <- new.env()
  items <- utils::data(package = package)$results[, "Item"]
  utils::data(list = items[!grepl(" ", items)], package = package, envir = found)
  tables <- Filter(function(x) is.data.frame(x) || is.matrix(x), as.list(found, sorted = TRUE))
  Filter(length, lapply(tables, function(x) as.matrix(Filter(is.numeric, as.data.frame(x))) + 0))
}

gaussian_matrix <- function(n, p, seed = 1) {
  set.seed(seed)
  list(X = matrix(stats::rnorm(n * p), n))
}
