# Prints the CPU seconds of the published model in JAGS on pbmc_aging, as the paper ran it, and writes its draws.
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
counts <- as.matrix(read.delim(file.path(arguments[1], "counts.tsv"), row.names = 1))
samples <- read.delim(file.path(arguments[1], "samples.tsv"), row.names = 1)[rownames(counts), ]
design <- model.matrix(~ relevel(factor(age_group), "Younger") + sex, samples)

model <- "model {
  for (i in 1:N) {
    y[i, ] ~ dmulti(q[i, ] / sum(q[i, ]), total[i])
    for (j in 1:J) { log(q[i, j]) <- inprod(x[i, ], beta[, j]) }
  }
  for (k in 1:K) { for (j in 1:J) { beta[k, j] ~ dnorm(0, 0.001) } }
}"
data <- list(y = counts, x = design, total = rowSums(counts), N = nrow(counts), J = ncol(counts), K = ncol(design))
seconds <- system.time({
  fit <- jags.model(textConnection(model), data, n.adapt = 500, quiet = TRUE)
  draws <- coda.samples(fit, "beta", 1000, progress.bar = "none")
})
write.csv(as.matrix(draws), arguments[2], row.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]], "\n")
