"""Input files for the benchmarks that read a table or run the command line."""

import polars as pl


def write_matrix(path, X, genes_in="rows", float_precision=None):
    """Write the samples x genes array `X` as a TSV, and return the schema of its columns."""
    samples, genes = [f"s{i}" for i in range(X.shape[0])], [f"g{j}" for j in range(X.shape[1])]
    values, header, ids = (X.T, samples, genes) if genes_in == "rows" else (X, genes, samples)
    table = pl.DataFrame(values, header, orient="row").insert_column(0, pl.Series("id", ids))
    table.write_csv(path, separator="\t", float_precision=float_precision)
    return {"id": pl.String} | dict.fromkeys(header, pl.Float64)


def write_cohort(directory, X, y, float_precision=None, **columns):
    """Write a matrix and a sample sheet, and return their command-line arguments."""
    matrix, sheet = directory / "expression.tsv", directory / "samples.csv"
    write_matrix(matrix, X, float_precision=float_precision)
    samples, classes = [f"s{i}" for i in range(len(y))], [f"c{code}" for code in y]
    pl.DataFrame({"sample": samples, "class": classes, **columns}).write_csv(sheet)
    return [matrix, "--labels", sheet, "--label-column", "class"]
