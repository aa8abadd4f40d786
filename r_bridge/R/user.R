# A user's own R function. Its script gets an R process to itself, and each call a forked copy of that process, so
# nothing that a call changes (options, generator, variables, packages, folder, sinks) reaches the next one.

user <- new.env()

user_load <- function(name, package, script, folder, packages) {
  if (dir.exists(folder)) setwd(folder) # a cluster's worker may lack it
  for (each in packages) try(loadNamespace(each), silent = TRUE) # once, and not in every copy
  loadNamespace("parallel")
  if (is.null(package)) {
    with_tempdir(source(exprs = parse(text = script, encoding = "UTF-8"), local = globalenv()))
    if (!is.function(get0(name, globalenv(), inherits = FALSE))) stop("the script defines no function ", name)
    user$head <- as.name(name)
  } else {
    user$head <- call("::", as.name(package), as.name(name))
    if (!is.function(eval(user$head))) stop(name, " is not a function")
  }
  list()
}

user_call <- function(X, seed, options) {
  parameters <- names(formals(args(eval(user$head, globalenv()))))
  spelled <- match(names(options), sub("_$", "", gsub(".", "_", parameters, fixed = TRUE)))
  names(options)[!is.na(spelled)] <- parameters[spelled[!is.na(spelled)]]
  call <- as.call(c(list(user$head, quote(X)), options))
  text <- call_text(call, seed)
  with_tempdir(in_a_copy(function() {
    set.seed(seed)
    result <- tryCatch(eval(call, list(X = X), globalenv()), error = function(e) {
      if (!inherits(e, "packageNotFoundError")) e$reference_call <- text
      stop(e)
    })
    c(user_fields(result), list(call = text))
  }))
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
      errorCondition(conditionMessage(e), reference_call = e$reference_call, class = kind)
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
  part <- function(kind, value = NULL) list(list(path = paste(path, collapse = "/"), kind = kind, value = value))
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
  if (is.list(x)) return(c(inside(as.list(unclass(x))), inside(extras)))
  own <- if (is.factor(x) || is.character(x)) {
    part("text", array(as.character(x), if (is.null(dim(x))) length(x) else dim(x)))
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
    if (is.character(value)) fields[[paste0("shape", i)]] <- vec(dim(value))
  }
  fields
}
