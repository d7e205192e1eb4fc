import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import genesel
from genesel import GenePanel, InputError, _core
from genesel.evaluation import executor
from genesel.evaluation.result_codec import decode_value, encode_value
from genesel.utils.diagnostics import Diagnostic, Parameter
from support.datasets import make_cohort, make_marker_dataset, write_cohort
from support.fixtures import run_command, run_quickly
from support.survival import make_survival_dataset

KILL_SCRIPT = """
import os, signal, sys
from genesel.cli import main
from genesel.evaluation.tasks import FoldTask

def run_until_killed(task, *arguments, run_fold=FoldTask.run):
    if task.key.split == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return run_fold(task, *arguments)

FoldTask.run = run_until_killed
main(sys.argv[1:])
"""


@pytest.fixture
def fitted_keys(monkeypatch):
    keys, run_task = [], executor._run_task

    def record_task(task, *arguments, **options):
        keys.append(task.key)
        return run_task(task, *arguments, **options)

    monkeypatch.setattr(executor, "_run_task", record_task)
    return keys


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def evaluate_quickly(directory, model=None, data=None, **options):
    options = {"folds": 3, "repeats": 1, "sizes": (), "n_jobs": 1} | options
    X, y = data or make_marker_dataset(shift=1)
    return genesel.evaluate(model or GenePanel(), X, y, checkpoint_directory=directory, **options)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_command_resumes_and_writes_the_same_files(tmp_path, fitted_keys, capsys):
    out, inputs = tmp_path / "out", write_cohort(tmp_path, *make_marker_dataset(shift=2))
    command = ["run", *inputs, "--repeats", "1", "--jobs", "1", "--out", out]
    status = subprocess.run([sys.executable, "-c", KILL_SCRIPT, *command]).returncode
    assert status == -signal.SIGKILL
    run_command(*command)
    assert [key.split for key in fitted_keys] == [2, 3, 4]
    assert "reused 3 of 6 fits" in capsys.readouterr().err
    resumed = out.rename(tmp_path / "resumed")
    run_command(*command)
    assert read_files(resumed) == read_files(out)
    assert not list(out.glob(".*"))


@pytest.mark.parametrize("kind", ["compact", "epsvm", "survival"])
def test_stored_fits_of_every_purpose_give_the_same_files(kind, tmp_path, fitted_keys):
    X, y = make_marker_dataset((12, 12, 12), n_genes=20, shift=2)
    ages = np.random.default_rng(0).integers(20, 80, len(X))
    cohort = make_cohort(X, y, {"g1": "MYC"}, site=["a", "b"] * 18, age=ages)
    options = {"checkpoint_directory": tmp_path / "checkpoints", "sizes": (2,)}
    if kind == "survival":
        outcome = make_survival_dataset(len(X))[1].set_axis(X.index)
        cohort, model = replace(cohort, y=outcome), genesel.SurvivalPanel(n_genes=3)
    else:
        model = GenePanel(kind, n_genes=3, positive="B", specificity=0.8)
    if kind != "epsvm":
        options |= {"batch": "site", "covariates": ["age"], "permutations": 1}
        options |= {"learning_curve": True}
    for name in ("first", "second"):
        fitted_keys.clear()
        genesel.write_results(run_quickly(cohort, model, **options), tmp_path / name)
    assert fitted_keys == []
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")


def test_changed_input_settings_or_version_reuse_nothing(tmp_path, fitted_keys, monkeypatch):
    def count_fits(**options):
        fitted_keys.clear()
        evaluate_quickly(tmp_path, **options)
        return len(fitted_keys)

    X, y = make_marker_dataset(shift=1)
    assert count_fits() == 3
    assert count_fits(n_jobs=2) == 0
    assert count_fits(data=(X.assign(g9=X["g9"] + 1e-9), y)) == 3
    assert count_fits(data=(X.rename(columns={"g9": "other"}), y)) == 3
    assert count_fits(data=(X, y.mask(y.index == "s1", "B"))) == 3
    assert count_fits(model=GenePanel(n_genes=2)) == 3
    assert count_fits(model=GaussianNB()) == 3
    assert count_fits(model=GaussianNB(var_smoothing=1)) == 3
    assert count_fits(random_state=1) == 3
    monkeypatch.setattr(_core, "__version__", "0")
    assert count_fits() == 3


@pytest.mark.parametrize("corruption", ["truncated", "altered"])
def test_corrupt_record_is_redone_once(corruption, tmp_path, fitted_keys):
    expected = evaluate_quickly(tmp_path).predictions
    [path] = tmp_path.iterdir()
    if corruption == "truncated":
        os.truncate(path, path.stat().st_size - 100)
    else:
        path.write_bytes(path.read_bytes().replace(b"AAAA", b"AAAB", 1))
    fitted_keys.clear()
    for _ in range(2):
        result = evaluate_quickly(tmp_path)
        pd.testing.assert_frame_equal(result.predictions, expected, check_exact=True)
    assert len(fitted_keys) == 1


def test_final_fit_that_is_not_data_is_redone(tmp_path, fitted_keys):
    for _ in range(2):
        fitted_keys.clear()
        result = evaluate_quickly(tmp_path, GaussianNB(), refit=True)
    assert [key.purpose for key in fitted_keys] == ["final_fit"]
    assert result.model.class_count_.tolist() == [10, 10]


def test_unusable_directory_or_model_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="without lambdas"):
        evaluate_quickly(tmp_path, make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()))
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write a checkpoint"):
        evaluate_quickly(tmp_path / "file")


def test_stored_note_keeps_its_parameters():
    note = Diagnostic(t"Set {Parameter('scale')} or {Parameter('n_genes', 3)}.")
    assert decode_value(json.loads(json.dumps(encode_value(note)))).parts == note.parts
