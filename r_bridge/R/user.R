# A user's own R function. Its script gets an R process to itself, and each call a forked copy of that process, so
# nothing that a call changes (options, generator, variables, packages, folder, sinks) reaches the next one.

user <- new.env()

user_load <- function(name, package, script, folder) {
  if (dir.exists(folder)) setwd(folder) # a cluster's worker may lack it
  loadNamespace("parallel")
  user$read <- character()
  if (is.null(package)) {
    note_files_read()
    with_tempdir(source(exprs = parse(text = script, encoding = "UTF-8"), local = globalenv()))
    if (!is.function(get0(name, globalenv(), inherits = FALSE))) stop("the script defines no function ", name)
    user$head <- as.name(name)
    user$packages <- packages_named(c(script, unlist(lapply(grep("[.][Rr]$", user$read, value = TRUE), readLines, warn = FALSE))))
    for (each in user$packages) try(loadNamespace(each), silent = TRUE) # once, and not in every copy
  } else {
    user$head <- call("::", as.name(package), as.name(name))
    user$packages <- package
    if (!is.function(eval(user$head))) stop(name, " is not a function")
  }
  user$parameters <- parameters_of(name, eval(user$head, globalenv()))
  list()
}

user_needs <- function() list(files = vec(user$read), packages = vec(user$packages))

# source, readRDS, load and read.table all open their file through one of these two. R's own files do not count.
note_files_read <- function() {
  note <- function(path, mode) {
    if (!is.character(path) || length(path) != 1 || grepl("^[wa]", mode) || !utils::file_test("-f", path)) return()
    system <- normalizePath(c(.libPaths(), R.home(), tempdir(), "/dev", "/etc", "/proc", "/sys"), mustWork = FALSE)
    path <- normalizePath(path)
    if (!any(startsWith(path, paste0(system, "/")))) user$read <- union(user$read, path)
  }
  for (opener in c("file", "gzfile")) {
    suppressMessages(trace(opener, bquote(.(note)(description, open)), print = FALSE, where = baseenv()))
  }
}

packages_named <- function(code) {
  name <- "[[:alpha:]][[:alnum:].]*"
  pattern <- sprintf("\\b(?:library|require|requireNamespace)\\(\\s*[\"']?\\K%s|%s(?=::)", name, name)
  unique(unlist(regmatches(code, gregexpr(pattern, code, perl = TRUE, useBytes = TRUE))))
}

# A generic's parameters are mostly those of its methods.
parameters_of <- function(name, f) {
  where <- if (is.null(environment(f))) baseenv() else environment(f)
  methods <- tryCatch(suppressWarnings(utils::.S3methods(name, envir = where)), error = function(e) NULL)
  found <- lapply(substring(methods, nchar(name) + 2), function(class) utils::getS3method(name, class, TRUE, where))
  unique(unlist(lapply(Filter(is.function, c(f, found)), function(each) names(formals(args(each))))))
}

user_call <- function(X, seed, options) {
  given <- names(options)
  spelled <- match(given, sub("_$", "", gsub(".", "_", user$parameters, fixed = TRUE)))
  is_respelled <- !is.na(spelled) & !given %in% user$parameters
  names(options)[is_respelled] <- user$parameters[spelled[is_respelled]]
  text <- call_text(as.call(c(list(user$head, quote(X)), options)), seed)
  # An option that no parameter names can vanish in `...`. R is lazy, so then its value is never asked for.
  is_loose <- !names(options) %in% user$parameters
  unused <- given[is_loose]
  watched <- function(name, value) {
    as.call(list(function() {
      unused <<- setdiff(unused, name)
      value
    }))
  }
  options[is_loose] <- Map(watched, given[is_loose], options[is_loose])
  call <- as.call(c(list(user$head, quote(X)), options))
  with_tempdir(in_a_copy(function() {
    set.seed(seed)
    answer <- user_answer(call, list(X = X))
    c(answer, list(call = text, unused = vec(unused), read = vec(user$read)))
  }))
}

# The fields of a call's result, or the message with which it stops.
user_answer <- function(call, values) {
  is_breakdown <- FALSE
  note <- function(e) is_breakdown <<- breaks_down(e, sys.calls())
  stopped <- NULL
  result <- tryCatch(withCallingHandlers(eval(call, values, globalenv()), error = note), error = function(e) {
    if (inherits(e, "packageNotFoundError")) stop(e)
    stopped <<- list(stopped = conditionMessage(e), is_breakdown = is_breakdown)
  })
  if (is.null(stopped)) user_fields(result) else stopped
}

linear_algebra <- c("solve.default", "solve.qr", "qr.default", "qr.solve", "chol.default", "chol2inv", "backsolve", "eigen", "svd", "La.svd")

# Whether R's arithmetic gave out: in its linear algebra, or on a condition that was NA. Any other stop is meant.
breaks_down <- function(error, calls) {
  head_of <- function(call) if (is.call(call)) sub("^base::", "", deparse(call[[1]], nlines = 1)) else ""
  any(vapply(calls, head_of, "") %in% linear_algebra) || head_of(conditionCall(error)) %in% c("if", "while")
}

# The worker keeps no temporary folder, as a killed R could not remove it, but a user's code may need one.
with_tempdir <- function(code) {
  folder <- tempdir(check = TRUE)
  on.exit(unlink(folder, recursive = TRUE))
  code
}

# The value of run() in a forked process, whose warnings and error are signalled again here.
in_a_copy <- function(run) {
  job <- parallel::mcparallel(mc.set.seed = FALSE, expr = {
    warnings <- character()
    keep <- function(w) {
      if (getOption("warn") >= 2) return() # the script has asked for warnings to be errors
      warnings <<- union(warnings, conditionMessage(w))
      tryInvokeRestart("muffleWarning")
    }
    value <- tryCatch(withCallingHandlers(run(), warning = keep), error = function(e) {
      kind <- intersect(class(e), c("packageNotFoundError", "unsupported"))
      errorCondition(conditionMessage(e), class = kind)
    })
    list(value = value, warnings = warnings)
  })
  reply <- suppressWarnings(parallel::mccollect(job))[[1]]
  if (!is.list(reply)) stop("R ended during the call, by a crash or by quit()")
  for (message in reply$warnings) warning(message, call. = FALSE)
  if (inherits(reply$value, "error")) stop(reply$value)
  reply$value
}

# Attributes that say what kind of thing a value is. Any other, as an S4 slot or scale()'s centre, is a part of it.
describing <- c("names", "dim", "dimnames", "class", "levels", "row.names", "tsp", "srcref", "comment")

# Each part of a result, as a list of its path, its kind and its value.
user_parts <- function(x, path = character()) {
  part <- function(kind, value = NULL, ...) list(list(path = paste(path, collapse = "/"), kind = kind, value = value, ...))
  inside <- function(members, prefix = path) {
    names <- if (is.null(names(members))) character(length(members)) else names(members)
    names <- ifelse(is.na(names) | names == "", seq_along(members), names)
    do.call(c, unname(Map(function(member, name) user_parts(member, c(prefix, name)), members, names)))
  }
  if (is.null(x) || identical(x, as.name("\001NULL\001"))) return(NULL) # the latter is an S4 slot's NULL
  if (is.function(x) || is.language(x)) return(part("code"))
  if (length(path) > 12) return(part("unreadable"))
  extras <- attributes(x)[setdiff(names(attributes(x)), describing)]
  if (typeof(x) == "S4" && !is.environment(x)) return(inside(extras))
  if (is.list(x)) {
    members <- as.list(unclass(x))
    rows <- if (is.data.frame(x)) attr(x, "row.names")
    if (is.character(rows)) members <- lapply(members, function(column) if (is.null(dim(column))) stats::setNames(column, rows) else column)
    return(c(inside(members), inside(extras)))
  }
  own <- if (is.factor(x) || is.character(x)) {
    text <- structure(as.character(x), dim = dim(x), dimnames = dimnames(x), names = if (is.null(dim(x))) names(x))
    part("text", replace(text, is.na(text), "NA_character_"), codes = if (is.factor(x)) as.double(x))
  } else if (is.complex(x)) {
    inside(list(re = Re(c(x)), im = Im(c(x))))
  } else if (typeof(x) %in% c("double", "integer", "logical")) {
    part("numbers", unclass(x))
  } else {
    part("unreadable")
  }
  c(own, inside(extras, if (length(path)) path else "value"))
}

# A result as the flat list that can cross to Python.
user_fields <- function(result) {
  parts <- user_parts(result)
  fields <- list(paths = vec(vapply(parts, `[[`, "", "path")), kinds = vec(vapply(parts, `[[`, "", "kind")))
  for (i in seq_along(parts)) {
    value <- parts[[i]]$value
    if (is.null(value)) next
    labels <- if (length(dim(value)) == 2) colnames(value) else names(value)
    fields[[paste0("part", i)]] <- array(as.vector(value), if (is.null(dim(value))) length(value) else dim(value))
    fields[[paste0("labels", i)]] <- vec(labels)
    fields[[paste0("rows", i)]] <- if (length(dim(value)) == 2) vec(rownames(value))
    fields[[paste0("codes", i)]] <- vec(parts[[i]]$codes)
    if (is.character(value)) fields[[paste0("shape", i)]] <- vec(dim(fields[[paste0("part", i)]]))
  }
  fields
}
