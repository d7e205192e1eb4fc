# Writes the R files of test_r_data.py: Rscript write_files.R
# The S4 classes have the slots of their Bioconductor namesakes, which need not be installed.
library(Matrix)
genes <- sprintf("ENSG%011d", 1:12)
samples <- c("a", "b", "c", "d")
counts <- matrix(1:48 * 7L, 12, dimnames = list(genes, samples))
symbols <- data.frame(symbol = paste0("SYM", 1:12), row.names = genes)
sheet <- data.frame(
  group = factor(c("ill", "well", "ill", "well")), age = c(50L, NA, 61L, 47L),
  site = iconv("Z\u00fcrich", "UTF-8", "latin1"), row.names = samples
)
setClass("Empty", representation(unused = "NULL"))
make_object <- function(class, ...) {
  object <- new("Empty")
  attributes(object) <- list(..., class = class)
  object
}
make_frame <- function(frame) {
  make_object("DFrame", rownames = rownames(frame), nrows = nrow(frame), listData = as.list(frame))
}

saveRDS(counts, "matrix.rds")
saveRDS(t(counts), "transposed.rds", compress = "xz", version = 2)
saveRDS(as(Matrix(counts, sparse = TRUE), "CsparseMatrix"), "sparse.rds", compress = "bzip2")
saveRDS(as(Matrix(counts, sparse = TRUE), "TsparseMatrix"), "triplets.rds")
saveRDS(data.frame(gene_id = genes, symbols, counts, row.names = NULL), "frame.rds")
saveRDS(sheet, "sheet.rds")
saveRDS(replace(counts, 2, NA), "missing.rds")

dge <- list(counts = counts, samples = sheet, genes = symbols, offset = log(counts))
saveRDS(structure(dge, class = "DGEList"), "dge_list.rds")

expression_set <- make_object("ExpressionSet",
  assayData = list2env(list(se.exprs = counts / 9, exprs = counts), parent = emptyenv()),
  phenoData = make_object("AnnotatedDataFrame", data = sheet),
  featureData = make_object("AnnotatedDataFrame", data = symbols)
)
saveRDS(list(GSE1_series_matrix.txt.gz = expression_set), "expression_set.rds")

assays <- make_object("SimpleList", listData = list(tpm = unname(counts / 8), counts = unname(counts)))
saveRDS(make_object("SummarizedExperiment",
  assays = make_object("SimpleAssays", data = assays), colData = make_frame(sheet),
  NAMES = genes, elementMetadata = make_frame(symbols)
), "experiment.rds")

# Before Bioconductor 3.10 the assays were in a reference class.
ranges <- make_object("CompressedGRangesList",
  partitioning = make_object("PartitioningByEnd", NAMES = genes), elementMetadata = make_frame(symbols)
)
saveRDS(make_object("RangedSummarizedExperiment",
  assays = setRefClass("ShallowSimpleListAssays", fields = list(data = "ANY"))$new(data = assays),
  colData = make_frame(sheet), rowRanges = ranges, design = ~group
), "ranged_experiment.rds", compress = "xz")

coldata <- sheet[4:1, ]
design <- model.matrix(~group, sheet)
checksum <- as.raw(1:4)
get_mean <- compiler::cmpfun(function(x) mean(x))
base_function <- lapply
delayedAssign("promise", file.create("executed"))
save(counts, coldata, design, checksum, get_mean, base_function, promise,
  file = "workspace.rda", eval.promises = FALSE
)
samples <- data.frame(id = rownames(coldata), group = coldata$group)
save(counts, samples, file = "reordered.rda")
saveRDS(data.frame(unname(counts), row.names = 7157L + 2L * 1:12), "integer_ids.rds")
train <- counts[, 1:2]
test <- counts[, 3:4]
save(train, test, file = "two_matrices.rda")
