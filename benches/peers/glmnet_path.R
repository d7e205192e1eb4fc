# The glmnet process of enet_path.py. Usage: Rscript glmnet_path.R DIRECTORY L1_RATIO REPEATS
suppressMessages(library(glmnet))
args <- commandArgs(trailingOnly = TRUE)
get_path <- function(name) file.path(args[1], name)
read_doubles <- function(name) readBin(get_path(name), "double", file.size(get_path(name)) / 8)
l1_ratio <- as.numeric(args[2])
y <- read_doubles("y")
X <- matrix(read_doubles("X"), nrow = length(y))
alphas <- read_doubles("alphas")
invisible(glmnet.control(fdev = 0, devmax = 1, thresh = 1e-11, maxit = 1e7))

# glmnet scales y to unit variance, which rescales the ridge penalty; `scale` compensates.
scale <- l1_ratio + sqrt(mean(y^2)) * (1 - l1_ratio)
fit_path <- function() {
  glmnet(X, y, alpha = l1_ratio / scale, lambda = alphas * scale,
         standardize = FALSE, intercept = FALSE)$beta
}
coefficients <- fit_path()
times <- replicate(as.integer(args[3]), sum(system.time(fit_path())[1:2]))
writeBin(times, get_path("times"))
writeBin(as.vector(as.matrix(coefficients)), get_path("coefficients"))
