import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
import polars as pl
from genesel import InputError, read_expression

def read_in_child():
    if os.fork():
        return os.wait()
    signal.alarm(60)
    try:
        print(read_expression("matrix.tsv").shape, flush=True)
    except InputError as error:
        print(error, flush=True)
    os._exit(0)

read_in_child()
pl.read_csv(b"1\\n2\\n")
read_in_child()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exposes the thread names")
def test_forked_child_reads_unless_its_parent_started_polars_threads(tmp_path):
    rows = "".join(f"G{index}\t1\t2\n" for index in range(40))
    (tmp_path / "matrix.tsv").write_text(f"gene\tS1\tS2\n{rows}")
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    before_use, after_use = output.splitlines()
    assert before_use == "(2, 40)"
    assert "'spawn'" in after_use
