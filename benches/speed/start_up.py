"""The wall time of short commands, against the imports that they cannot avoid."""

import tempfile
from pathlib import Path

import genesel
from speed.table import make_row, print_speed_table
from support.timing import measure_process_times


def compare_start_up(modules, *arguments):
    peer_times, _ = measure_process_times("-c", f"import {modules}", repeats=5)
    times, _ = measure_process_times("-m", "genesel", *arguments, repeats=5)
    yield make_row(f"`genesel {arguments[0]}`", f"`import {modules}`", peer_times, times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        measure_process_times("-m", "genesel", "demo", "--out", directory)
        samples = genesel.read_expression(directory / "expression.tsv")[:5] + 0.1
        samples.T.to_csv(directory / "new.tsv", sep="\t")
        files = directory / "model.genesel", directory / "new.tsv", "--out", directory / "result"
        cases = [("numpy", "--help"), ("sklearn, pandas", "predict", *files, "--force")]
        print_speed_table("Start-up", compare_start_up, cases)
