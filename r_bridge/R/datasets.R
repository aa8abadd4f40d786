# A data set of any package, as a file for the reader of tables.
save_dataset <- function(package, name, path) {
  found <- new.env()
  suppressWarnings(utils::data(list = name, package = package, envir = found))
  saveRDS(if (is.null(found[[name]])) getExportedValue(package, name) else found[[name]], path)
  list()
}
