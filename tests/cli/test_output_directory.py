"""An output directory holds one run whole, and records the inputs as they were read."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import genesel
from genesel.cli import commands
from support.datasets import make_marker_dataset, write_cohort
from support.fixtures import read_metrics, run_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and pipes")

SIGNAL_SCRIPT = """
import itertools, os, shutil, signal, sys
from pathlib import Path
import genesel.cli.commands
from genesel.cli import main
from genesel.report.html import _create_environment
from genesel.utils.atomic_write import lock_output_directory

# Otherwise each child would compile the templates again.
for name in _create_environment().list_templates(["html"]):
    _create_environment().get_template(name)

def run_in_child(matrix, rename_index=-1, signal_number=0):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    counter = itertools.count()
    def send_signal(event, _):
        if event == "os.rename" and next(counter) == rename_index:
            os.kill(os.getpid(), signal_number)
    sys.addaudithook(send_signal)
    os._exit(main(["predict", "model.genesel", matrix, "--out", "out", "--force"]))

def read_files():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}

run_in_child("new.tsv")
new = read_files()
run_in_child("old.tsv")
old = read_files()
assert len(old) == 3 and not old.items() & new.items()
for signal_number in (signal.SIGKILL, signal.SIGINT):
    for index in itertools.count():
        for name, content in old.items():
            Path("out", name).write_bytes(content)
        if run_in_child("new.tsv", index, signal_number) == 0:
            break
        assert read_files().items() <= old.items() or read_files().items() <= new.items()
        if signal_number == signal.SIGKILL:
            with lock_output_directory(Path("out")):
                pass
        assert read_files() in (old, new)
    assert index > 2 * len(old)
"""


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.genesel"
    genesel.GenePanel(n_genes=2).fit(*make_marker_dataset()).save(path)
    return path


@pytest.mark.slow
def test_signal_at_each_rename_never_mixes_two_runs(model_path, tmp_path):
    for name, seed in (("old", 1), ("new", 2)):
        make_marker_dataset(seed=seed)[0].T.to_csv(tmp_path / f"{name}.tsv", sep="\t")
    subprocess.run([sys.executable, "-c", SIGNAL_SCRIPT], cwd=tmp_path, check=True)


def test_second_command_is_refused_while_the_first_computes(
    model_path, tmp_path, monkeypatch, capsys
):
    matrix = write_cohort(tmp_path, *make_marker_dataset(seed=1))[0]
    command = ["predict", model_path, matrix, "--out", tmp_path / "out", "--force"]

    def predict_after_second_command(*arguments, **options):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as executor:
            executor.submit(run_command, *command, expected_status=2).result()
        return genesel.predict(*arguments, **options)

    monkeypatch.setattr(commands, "predict", predict_after_second_command)
    run_command(*command)
    assert "Another genesel run is writing" in capsys.readouterr().err


def test_checksums_are_of_the_content_that_was_read(model_path, tmp_path, monkeypatch):
    matrix, _, sheet, *_ = write_cohort(tmp_path, *make_marker_dataset(seed=1))
    read_end, write_end = os.pipe()
    os.write(write_end, sheet.read_bytes())
    os.close(write_end)
    pipe = f"/dev/fd/{read_end}"
    expected = {
        str(name): hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in ((model_path, model_path), (matrix, matrix), (pipe, sheet))
    }

    def predict_after_overwrite(*arguments, **options):
        matrix.write_text("overwritten")
        return genesel.predict(*arguments, **options)

    monkeypatch.setattr(commands, "predict", predict_after_overwrite)
    pattern = tmp_path / "expr*.tsv"
    run_command("predict", model_path, pattern, "--labels", pipe, "--out", tmp_path / "out")
    os.close(read_end)
    assert read_metrics(tmp_path / "out")["inputs"] == expected
