# P-values of three peers' methods, for many two-group splits. Rscript composition_tests.R in.tsv out.tsv
# The input has a row for each split, sample and cell type, with samples varying fastest.
suppressMessages(library(edgeR))
files <- commandArgs(TRUE)
long <- read.delim(files[1])

test_split <- function(rows) {
  samples <- max(rows$sample) + 1
  counts <- t(matrix(rows$count, samples))
  group <- factor(rows$group[1:samples])
  donor <- factor(rows$donor[1:samples])
  design <- if (samples - nlevels(donor) >= 2) model.matrix(~ group + donor) else model.matrix(~group)

  padded <- counts + 0.5
  shares <- prop.table(padded, 2)
  propeller <- eBayes(lmFit(qlogis(shares), design), robust = TRUE)

  # crumblr weights each centred log ratio by its delta-method precision, capped at five times the 5% quantile.
  types <- nrow(counts)
  variance <- t((t((1 - 2 / types) / shares) + colSums(1 / shares) / types^2) / colSums(padded))
  weights <- pmin(1 / variance / apply(1 / variance, 1, quantile, 0.05), 5)
  crumblr <- eBayes(lmFit(scale(log(padded), scale = FALSE), design, weights = weights))

  listed <- estimateDisp(calcNormFactors(DGEList(counts)), design, trend.method = "none", tagwise = FALSE)
  edger <- glmQLFTest(glmQLFit(listed, design, robust = TRUE, abundance.trend = FALSE), coef = 2)
  data.frame(
    split = rows$split[1], propeller = propeller$p.value[, 2], crumblr = crumblr$p.value[, 2],
    edgeR = edger$table$PValue
  )
}

results <- suppressWarnings(lapply(split(long, long$split), test_split))
write.table(do.call(rbind, results), files[2], sep = "\t", quote = FALSE, row.names = FALSE)
