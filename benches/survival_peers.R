# Rscript survival_peers.R JOB FILE...: writes FILE.out for each fold file, one vector a line.
suppressMessages({library(glmnet); library(survival)})
SIZES <- c(5, 10, 20)

read_fold <- function(path) {
  connection <- file(path, "rb")
  on.exit(close(connection))
  shape <- readBin(connection, "integer", 3)
  columns <- matrix(readBin(connection, "integer", 3 * shape[1]), ncol = 3)
  read_rows <- function(n) matrix(readBin(connection, "double", n * shape[3], size = 4), n)
  list(y = Surv(columns[, 1], columns[, 2]), inner = columns[, 3] + 1,
       train = read_rows(shape[1]), test = read_rows(shape[2]))
}

jobs <- list(
  # For each size, the test scores of the lasso and of ridge refits with theta 1, 10 and 100.
  lasso = function(fold) {
    fit <- glmnet(fold$train, fold$y, family = "cox", standardize = FALSE,
                  dfmax = max(SIZES) + 5, pmax = ncol(fold$train))
    unlist(recursive = FALSE, lapply(SIZES, function(size) {
      step <- c(which(fit$df >= size), which.max(fit$df))[1]
      genes <- order(-abs(fit$beta[, step]))[seq_len(min(size, fit$df[step]))]
      x <- fold$train[, genes]
      refits <- lapply(c(1, 10, 100), function(theta) {
        coef(coxph(fold$y ~ ridge(x, theta = theta, scale = FALSE)))
      })
      lapply(c(list(fit$beta[genes, step]), refits), function(beta) fold$test[, genes] %*% beta)
    }))
  },
  # The ridge solution lies in the span of the samples. The penalties span glmnet's default range.
  ridge = function(fold) {
    axes <- eigen(tcrossprod(fold$train), symmetric = TRUE)
    kept <- axes$values > 1e-6 * axes$values[1]
    basis <- crossprod(fold$train, sweep(axes$vectors[, kept], 2, sqrt(axes$values[kept]), "/"))
    gradient <- crossprod(fold$train, residuals(coxph(fold$y ~ 1))) / nrow(fold$train)
    fit <- cv.glmnet(fold$train %*% basis, fold$y, family = "cox", alpha = 0, standardize = FALSE,
                     foldid = fold$inner, lambda = 1e3 * max(abs(gradient)) * 0.01^(0:19 / 19))
    list(predict(fit, fold$test %*% basis, s = "lambda.min"))
  },
  # The CPU seconds of one outer fold of nested cross-validation.
  nested = function(fold) {
    seconds <- system.time({
      fit <- cv.glmnet(fold$train, fold$y, family = "cox", foldid = fold$inner)
      predict(fit, fold$test, s = "lambda.min")
    })
    list(sum(seconds[1:2]))
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
for (path in arguments[-1]) {
  results <- suppressWarnings(jobs[[arguments[1]]](read_fold(path)))
  writeLines(vapply(results, paste, "", collapse = " "), paste0(path, ".out"))
}
