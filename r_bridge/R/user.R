# A user's own R function. Its script gets an R process to itself, and each call a forked copy of that process, so
# nothing that a call changes (options, generator, variables, packages, folder, sinks) reaches the next one.
# A package's function is expected to change none of those, and is spared the copy, which costs more than most calls.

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
    sourced <- lapply(grep("[.][Rr]$", user$read, value = TRUE), readLines, warn = FALSE)
    user$packages <- packages_named(c(script, unlist(sourced)))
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

# The value that a node of harness/model/r_values.py describes. A formula finds its variables from `scope`.
r_value <- function(node, scope = globalenv()) {
  values <- node[["values"]]
  value <- switch(node[["type"]],
    null = NULL,
    formula = stats::as.formula(values, env = scope),
    list = lapply(values, r_value, scope),
    character = replace(as.character(unlist(values)), node[["missing"]] == 1, NA),
    as.vector(replace(values, is.na(values), NA), node[["type"]])
  )
  if (length(node[["attributes"]])) attributes(value) <- lapply(node[["attributes"]], r_value)
  value
}

# A name as the function spells it: Python's var_equal may be its var.equal, and lambda_ its lambda.
r_spelling <- function(names) {
  spelled <- match(sub("_$", "", names), sub("_$", "", gsub(".", "_", user$parameters, fixed = TRUE)))
  ifelse(names %in% c("", user$parameters) | is.na(spelled), names, user$parameters[spelled])
}

user_call <- function(arguments, seed) {
  scope <- new.env(parent = globalenv())
  given <- vapply(arguments, `[[`, "", "name")
  terms <- lapply(arguments, function(argument) {
    value <- r_value(argument$value, scope)
    if (!nzchar(argument$symbol)) return(value)
    assign(argument$symbol, value, scope)
    as.name(argument$symbol)
  })
  names(terms) <- r_spelling(given)
  text <- call_text(as.call(c(user$head, terms)), seed)
  # A name that is no parameter's can vanish in `...`. R is lazy, so then its value is never asked for.
  is_loose <- !names(terms) %in% c("", user$parameters)
  unused <- given[is_loose]
  note_use <- function(name, value) {
    unused <<- setdiff(unused, name)
    value
  }
  terms[is_loose] <- Map(function(name, term) as.call(list(note_use, name, term)), given[is_loose], terms[is_loose])
  run <- function() {
    set.seed(seed)
    answer <- user_answer(as.call(c(user$head, terms)), scope)
    c(answer, list(call = text, unused = vec(unused), read = vec(user$read)))
  }
  with_tempdir(if (is.name(user$head)) in_a_copy(run) else run())
}

# The fields of a call's result, or the message with which it stops.
user_answer <- function(call, scope) {
  is_breakdown <- FALSE
  note <- function(e) is_breakdown <<- breaks_down(e, sys.calls())
  stopped <- NULL
  result <- tryCatch(withCallingHandlers(eval(call, scope), error = note), error = function(e) {
    if (inherits(e, "packageNotFoundError")) stop(e)
    stopped <<- list(stopped = conditionMessage(e), is_breakdown = is_breakdown)
  })
  if (is.null(stopped)) user_fields(result) else stopped
}

linear_algebra <- c(
  "solve.default", "solve.qr", "qr.default", "qr.solve", "chol.default", "chol2inv", "backsolve", "eigen", "svd", "La.svd"
)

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
describing <- c("names", "dim", "dimnames", "class", "levels", "row.names", "tsp", "srcref", "comment", "tzone")

seconds_in_unit <- function(x) {
  if (inherits(x, "difftime")) return(as.double(as.difftime(1, units = units(x)), units = "secs"))
  if (inherits(x, "Date")) 86400 else if (inherits(x, "POSIXct")) 1
}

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
  extras <- attributes(x)[setdiff(names(attributes(x)), c(describing, if (inherits(x, "difftime")) "units"))]
  if (typeof(x) == "S4" && !is.environment(x)) return(inside(extras))
  if (is.list(x)) {
    members <- as.list(unclass(x))
    rows <- if (is.data.frame(x)) attr(x, "row.names")
    with_rows <- function(column) if (is.null(dim(column))) stats::setNames(column, rows) else column
    if (is.character(rows)) members <- lapply(members, with_rows)
    return(c(inside(members), inside(extras)))
  }
  own <- if (is.factor(x) || is.character(x)) {
    text <- structure(as.character(x), dim = dim(x), dimnames = dimnames(x), names = if (is.null(dim(x))) names(x))
    part("text", replace(text, is.na(text), "NA_character_"), codes = if (is.factor(x)) as.double(x))
  } else if (is.complex(x)) {
    inside(list(re = Re(c(x)), im = Im(c(x))))
  } else if (typeof(x) %in% c("double", "integer", "logical")) {
    part("numbers", unclass(x), seconds = seconds_in_unit(x))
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
    fields[[paste0("seconds", i)]] <- parts[[i]]$seconds
    if (is.character(value)) fields[[paste0("shape", i)]] <- vec(dim(fields[[paste0("part", i)]]))
  }
  fields
}
