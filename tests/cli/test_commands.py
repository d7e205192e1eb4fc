import errno
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import genesel
from genesel.cli import main
from genesel.methods.registry import METHODS
from genesel.report import writer
from support.datasets import make_count_dataset, make_marker_dataset, write_cohort
from support.fixtures import (
    read_metrics,
    run_command,
)

RUN_FILES = {
    *("panel.tsv", "metrics.json", "predictions.tsv"),
    *("model.genesel", "genes_needed.txt", "report.html"),
}
FAST_OPTIONS = ["--repeats", 1, "--folds", 3]


def read_table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*") if path.is_file()}


@pytest.fixture
def inputs(tmp_path):
    X, y = make_marker_dataset()
    half = np.tile(["early", "late"], 10)
    return write_cohort(tmp_path, X, y, half=half, patient=np.arange(20) // 2)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results" / "out"


@pytest.mark.parametrize("method", METHODS)
def test_run_then_predict(method, inputs, out, tmp_path):
    run_command("run", *inputs, "--method", method, "--genes", 3, "--out", out, *FAST_OPTIONS)
    assert set(read_files(out)) == RUN_FILES | (
        {"coefficients.tsv"} if method == "compact" else set()
    )
    metrics, panel = read_metrics(out), read_table(out / "panel.tsv")
    assert metrics["method"] == method
    assert (metrics["n_samples"], metrics["n_genes"]) == (20, 50)
    assert metrics["classes"] == {"A": 10, "B": 10}
    assert metrics["panel_size"] == len(panel) <= 3
    assert list(panel) == [
        *("gene", "symbol", "class", "direction"),
        *("log2_fold_change", "expression", "detection_rate", "frequency", "stand_ins"),
    ]
    held_out = read_table(out / "predictions.tsv")
    assert list(held_out) == ["sample", "predicted", "p_A", "p_B", "risk_A", "risk_B", "true"]

    new_X, new_y = make_marker_dataset(seed=1)
    required_genes = (out / "genes_needed.txt").read_text().split()
    new_inputs = write_cohort(tmp_path, new_X[required_genes], new_y)
    run_command("predict", out / "model.genesel", *new_inputs, "--out", tmp_path / "new")
    expected = genesel.GenePanel(method, n_genes=3).fit(*make_marker_dataset())
    predictions = read_table(tmp_path / "new" / "predictions.tsv")
    np.testing.assert_allclose(
        predictions[["p_A", "p_B"]], expected.predict_proba(new_X), atol=1e-9
    )
    validation = read_metrics(tmp_path / "new")["metrics"]
    assert list(validation) == list(metrics["metrics"])
    assert validation["accuracy"]["estimate"] == pytest.approx(expected.score(new_X, new_y))


def test_evaluation_options_affect_the_results(inputs, out, capsys):
    sheet = ["--groups", "patient", "--batch", "half", "--covariates", "half"]
    screen = ["--positive", "B", "--specificity", 0.9, "--prevalence", 0.1]
    run_command("run", *inputs, *sheet, *screen, "--permutations", 2, "--out", out, *FAST_OPTIONS)
    metrics = read_metrics(out)
    assert set(metrics["references"]) >= {"chance", "all_genes", "covariates_only"}
    assert metrics["class_by"]["half"]["late"] == {"A": 5, "B": 5}
    assert len(metrics["permutation_test"]["null"]) == 2
    assert 0 < metrics["threshold"] < 1
    assert len(metrics["inputs"]) == 2
    assert "Positive predictive value" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "suggestion"), [(["predcit"], "predict"), (["run", "--method", "epsmv"], "epsvm")]
)
def test_mistyped_choice_gets_a_suggestion(arguments, suggestion, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert f"maybe you meant '{suggestion}'" in capsys.readouterr().err


def test_test_option_holds_out_matching_samples(inputs, out):
    run_command("run", *inputs, "--test", "half=Late", "--out", out)
    assert list(read_table(out / "predictions.tsv")["sample"]) == [f"s{i}" for i in range(2, 21, 2)]


def test_compare_writes_results_for_each_method(inputs, out):
    run_command("compare", *inputs, "--methods", "compact,ftest", "--out", out, *FAST_OPTIONS)
    assert list(read_metrics(out)["methods"]) == ["compact", "ftest"]
    assert read_table(out / "differences.tsv").loc[0, ["first", "second"]].tolist() == [
        "compact",
        "ftest",
    ]
    assert len(read_table(out / "predictions.tsv")) == 40


def test_inspect_reports_problems_and_writes_a_readable_sheet(tmp_path, capsys):
    X, y = make_count_dataset((20, 19, 1))
    X.loc["s2"], X.loc["s5"] = X.loc["s1"], X.loc["s5"] // 100
    inputs = write_cohort(tmp_path, X, y)
    run_command("inspect", *inputs, "--json", "--write-sheet", tmp_path / "sheet.tsv")
    inspection = json.loads(capsys.readouterr().out)
    assert (inspection["n_samples"], inspection["n_genes"], inspection["scale"]) == (
        40,
        300,
        "counts",
    )
    assert inspection["classes"] == {"A": 20, "B": 19, "C": 1}
    singleton, duplicates, low_total = inspection["problems"]
    assert ("'C'" in singleton, "'s1', 's2'" in duplicates, "'s5'" in low_total) == (
        True,
        True,
        True,
    )
    assert genesel.read_cohort(inputs[0], tmp_path / "sheet.tsv").y.tolist() == y.tolist()


def test_demo_writes_inputs_and_results(out, capsys):
    run_command("demo", "--out", out)
    assert set(read_files(out)) > RUN_FILES
    assert read_metrics(out)["metrics"]["balanced_accuracy"]["low"] > 0.7
    assert 8 <= read_metrics(out)["panel_size"] <= 20
    assert read_metrics(out)["batch"] == "batch"
    validation = read_metrics(out / "prediction")
    assert validation["metrics"]["balanced_accuracy"]["low"] > 0.6
    assert validation["n_no_call"] == 1
    assert "Balanced accuracy" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "old", "new", "substrings"),
    [
        ("expression.tsv", None, None, ["expression.tsv"]),
        ("expression.tsv", "g7\t", "g7\toops", ["line 8", "oops"]),
        ("samples.csv", "\ns", "\npatient-", ["patient-", "'s1'"]),
        ("samples.csv", "s3,A", "s3,C", ["'C'", "--classes"]),
    ],
)
def test_invalid_input_prints_one_error_and_writes_nothing(
    inputs, out, tmp_path, capsys, file, old, new, substrings
):
    path = tmp_path / file
    if old:
        path.write_text(path.read_text().replace(old, new))
    else:
        path.unlink()
    run_command("run", *inputs, "--out", out, expected_status=2)
    output = capsys.readouterr()
    (message,) = (line for line in output.err.splitlines() if "error" in line)
    assert all(substring in message for substring in substrings)
    assert not output.out
    assert not out.parent.exists()


def test_control_characters_and_formulas_are_escaped(tmp_path, out, capsys):
    X, y = make_marker_dataset()
    X = X.rename(columns={"g1": "=1+1"}, index={"s1": "@SUM(A1)"})
    inputs = write_cohort(tmp_path, X, y.replace({"A": "Müller", "B": "\u202eback"}).to_numpy())
    run_command("run", *inputs, "--genes", 1, "--out", out, *FAST_OPTIONS)
    output = "".join(capsys.readouterr())
    assert "\u202e" not in output
    assert all(name in output for name in ("Müller", "=1+1", r"\u202eback"))
    assert read_table(out / "panel.tsv").loc[0, "gene"] == "'=1+1"
    assert read_table(out / "predictions.tsv").loc[0, "sample"] == "'@SUM(A1)"
    run_command("run", *inputs, "--panel", out / "genes_needed.txt", "--out", out, "--force")


def test_unwritable_output_directory_is_refused_before_reading(tmp_path, capsys):
    (tmp_path / "file").touch()
    run_command("run", "absent.tsv", "--out", tmp_path / "file" / "out", expected_status=2)
    assert "Cannot write to" in capsys.readouterr().err


def test_earlier_results_are_replaced_only_by_a_completed_forced_run(
    inputs, out, monkeypatch, capsys
):
    command = ["run", *inputs, "--out", out, *FAST_OPTIONS]
    run_command(*command, "--genes", 1)
    (out / "notes.txt").write_text("mine")
    earlier = read_files(out)
    run_command(*command, expected_status=2)
    assert "--force" in capsys.readouterr().err

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(writer, "render_page", raise_disk_full)
        run_command(*command, "--force", expected_status=2)
    assert "No space left" in capsys.readouterr().err
    assert read_files(out) == earlier
    assert not any(path.is_dir() for path in out.iterdir())

    exit_script = "import os, genesel.report.writer as w; w.render_page = lambda *_: os._exit(9)"
    exit_script += "; import genesel.__main__"
    assert (
        subprocess.run(
            [sys.executable, "-c", exit_script, *map(str, command), "--force"]
        ).returncode
        == 9
    )
    assert read_files(out) == earlier

    run_command(*command, "--genes", 2, "--force")
    assert read_metrics(out)["panel_size"] == 2
    assert (out / "notes.txt").read_text() == "mine"
    assert {path.name for path in out.iterdir()} == set(earlier)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_exits_with_130_and_writes_nothing(inputs, out):
    command = ["run", *inputs, "--permutations", 2000, "--method", "epsvm", "--out", out]
    with subprocess.Popen(
        [sys.executable, "-m", "genesel", *map(str, command)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        assert any(line.startswith("Read ") for line in process.stderr)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not read_files(out)


def test_parser_does_not_import_numpy():
    code = "import sys, genesel.cli; genesel.cli.build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_force_does_not_mix_the_results_of_two_commands(inputs, out, capsys):
    run_command("run", *inputs, "--out", out, *FAST_OPTIONS)
    earlier = read_files(out)
    run_command(
        "predict", out / "model.genesel", inputs[0], "--out", out, "--force", expected_status=2
    )
    assert "results of 'genesel run'" in capsys.readouterr().err
    assert read_files(out) == earlier
