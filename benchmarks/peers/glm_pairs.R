# Stands in for decal: prints the CPU seconds of one gene's theta, and of one pair's GLM over all cells.
suppressMessages({ library(fastglm); library(MASS) })
table <- read.csv(commandArgs(TRUE)[1])
genes <- table[, -(1:2)]
each <- function(work) {
  seconds <- system.time(for (y in genes) work(y))
  (seconds[["user.self"]] + seconds[["sys.self"]]) / ncol(genes)
}
offset <- log(table$depth)
theta <- each(function(y) {
  fit <- fastglm(matrix(1, length(y)), y, family = poisson(), offset = offset, method = 2)
  suppressWarnings(theta.ml(y, fit$fitted.values))
})
pair <- each(function(y) fastglm(cbind(1, table$clone), y, family = negative.binomial(8), offset = offset, method = 2))
cat(theta, pair, "\n")
