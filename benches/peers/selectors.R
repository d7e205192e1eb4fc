# The R peers of the accuracy benchmark: Rscript selectors.R SELECTOR DIRECTORY SIZE...
# DIRECTORY contains one file per fold. Each gets an .output file with one vector per line.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
SIZES <- as.integer(arguments[-(1:2)])

read_fold <- function(path) {
  file <- file(path, "rb")
  on.exit(close(file))
  shape <- readBin(file, "integer", 3)
  y <- readBin(file, "integer", shape[1]) + 1
  inner_folds <- readBin(file, "integer", shape[1]) + 1
  read_rows <- function(n) matrix(readBin(file, "double", n * shape[3], size = 4), n)
  list(y = y, inner_folds = inner_folds, train = read_rows(shape[1]), test = read_rows(shape[2]))
}

# pamr and cv.glmnet fail on a class of one sample, so that sample is copied into two inner folds.
duplicate_singletons <- function(fold) {
  singletons <- which(fold$inner_folds == 0)
  rows <- c(seq_along(fold$y), singletons)
  inner_folds <- c(pmax(fold$inner_folds, 1), rep(2, length(singletons)))
  list(y = fold$y[rows], inner_folds = inner_folds, train = fold$train[rows, ], test = fold$test)
}

# Unlike a factor, an indicator matrix may have a class of one sample.
encode_one_hot <- function(y) diag(max(y))[y, ]

fit_grouped_net <- function(fit, fold, ...) {
  fit(fold$train, encode_one_hot(fold$y), family = "multinomial", type.multinomial = "grouped",
      alpha = 0.9, standardize = FALSE, ...)
}

# For each size: the panel, then the peer's own probabilities.
selectors <- list(
  glmnet = function(fold) {
    glmnet.control(fdev = 0, devmax = 1)
    fit <- fit_grouped_net(glmnet, fold, weights = 1 / tabulate(fold$y)[fold$y], dfmax = max(SIZES),
                       pmax = ncol(fold$train), nlambda = 60, lambda.min.ratio = 0.003)
    probabilities <- predict(fit, fold$test, type = "response")
    norms <- Reduce(`+`, lapply(fit$beta, function(beta) beta^2))
    unlist(recursive = FALSE, lapply(SIZES, function(size) {
      # The path skips sizes, so the panel is the top genes of the first fit with `size` or more.
      step <- c(which(fit$df >= size), which.max(fit$df))[1]
      genes <- order(-norms[, step])[seq_len(min(size, fit$df[step]))]
      list(genes - 1, probabilities[, , max(which(fit$df <= size))])
    }))
  },
  pamr = function(fold) {
    suppressMessages(library(pamr))
    fold <- duplicate_singletons(fold)
    prior <- rep(1 / max(fold$y), max(fold$y))
    data <- list(x = t(fold$train), y = factor(fold$y))
    capture.output(fit <- pamr.train(data, threshold = 0, prior = prior))
    shifts <- scale((fit$centroids - fit$centroid.overall) / fit$sd, FALSE, fit$se.scale)
    max_shifts <- apply(abs(shifts), 1, max)
    ranking <- order(-max_shifts)
    unlist(recursive = FALSE, lapply(SIZES, function(size) {
      threshold <- max_shifts[ranking[size + 1]]
      list(ranking[seq_len(size)] - 1, pamr.predict(fit, t(fold$test), threshold, "posterior"))
    }))
  },
  # One panel, of the size with the least cross-validated deviance, then the CPU seconds.
  cv.glmnet = function(fold) {
    fold <- duplicate_singletons(fold)
    time <- system.time({
      fit <- fit_grouped_net(cv.glmnet, fold, foldid = fold$inner_folds)
      probabilities <- predict(fit, fold$test, s = "lambda.min", type = "response")
    })
    list(which(coef(fit, s = "lambda.min")[[1]][-1] != 0) - 1,
         probabilities, sum(time[1:2]))
  }
)

for (path in list.files(arguments[2], full.names = TRUE)) {
  results <- suppressWarnings(selectors[[arguments[1]]](read_fold(path)))
  writeLines(vapply(results, paste, "", collapse = " "), paste0(path, ".output"))
}
