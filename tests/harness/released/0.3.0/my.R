source("helper.R")
f <- function(X) inverse(cov(X))
