inverse <- function(S) solve(S)
