# Times a peer from R on a CSV file that is read beforehand: Rscript peers.R JOB FILE TERMS
# It prints the best of the runs' seconds, and the first term's coefficient in the first group.
suppressMessages({library(data.table); library(fixest)})
arguments <- commandArgs(trailingOnly = TRUE)
rows <- fread(arguments[2])
terms <- paste0("x", seq_len(as.integer(arguments[3])) - 1, collapse = " + ")
model <- function(text) as.formula(sprintf(text, terms))
setFixest_nthreads(2)
setFixest_notes(FALSE)

by_group <- function(formula, ...) {
  if (uniqueN(rows$g) == 1) return(coef(feols(formula, rows, ...))[["x0"]])
  coef(feols(formula, rows, split = ~g, ...)[[1]])[["x0"]]
}
job <- switch(arguments[1],
  absorb = function() by_group(model("y ~ %s | level"), cluster = ~cluster),
  newey_west = function() by_group(model("y ~ %s"), vcov = NW ~ t),
  lmer = function() lme4::fixef(lme4::lmer(as.formula(sprintf("y ~ %s + (%s | g)", terms, terms)), rows))[["x0"]]
)

times <- c()
while (length(times) < 4 && sum(times) < 6) times <- c(times, system.time(first <- job())[["elapsed"]])
cat(min(times), sprintf("%.12g", first))
