"""Reading a TSV into a float64 array, against polars. benches/run limits polars to one thread."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from genesel import read_expression
from speed.table import format_input, make_row, print_speed_table
from support.datasets import load_arrays
from support.files import write_matrix
from support.timing import measure_times


def compare_readers(name, X, genes_in):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "matrix.tsv")
        schema = write_matrix(path, X, genes_in)

        def read_with_polars():
            # The schema spares polars the type inference that genesel has to do.
            table = pl.read_csv(path, separator="\t", schema=schema)
            table.drop_in_place("id")
            return table.to_numpy()

        peer_times, expected = measure_times(read_with_polars)
        times, actual = measure_times(lambda: read_expression(path))
    np.testing.assert_array_equal(actual, expected.T if genes_in == "rows" else expected)
    yield make_row(f"{format_input(name, X)}, genes in {genes_in}", "polars", peer_times, times)


if __name__ == "__main__":
    synthetic = np.random.default_rng(0).normal(6, 2, (1_000, 20_000)).round(4)
    inputs = ("synthetic", synthetic), ("platelets", load_arrays("platelets")["X"])
    cases = [(*case, genes_in) for case in inputs for genes_in in ("rows", "columns")]
    print_speed_table("Reading a TSV", compare_readers, cases)
