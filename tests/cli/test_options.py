import re

import pytest

import genesel
from genesel.cli.options import OPTIONS, format_option
from genesel.cli.parser import build_parser
from genesel.utils.diagnostics import Parameter
from support.datasets import make_marker_dataset, write_cohort
from support.fixtures import read_metrics, run_command


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("n_genes"), "--genes"),
        (Parameter("random_state", 0), "--seed 0"),
        (Parameter("tie_duplicates", False), "--split-duplicates"),
        (Parameter("rank", True), "--rank"),
        (Parameter("rank", False), "no --rank"),
        (Parameter("scale", "log"), "--scale log"),
        (Parameter("label_column", "cell type"), "--label-column 'cell type'"),
        (Parameter("prevalence", {"A": 0.1, "B": 0.9}), "--prevalence A=0.1,B=0.9"),
        (Parameter("l1_ratio", 0.5), "l1_ratio=0.5"),
    ],
)
def test_parameter_is_formatted_as_its_option(parameter, expected):
    assert format_option(parameter) == expected


def parse_prevalence(text):
    return build_parser().parse_args(["run", "x", "--out", "y", "--prevalence", text]).prevalence


def test_prevalence_is_a_proportion_or_one_per_class():
    assert parse_prevalence("1e-2") == 0.01
    assert parse_prevalence("A=0.1, lung, NOS=.2,T=2=0.7") == {
        "A": 0.1,
        "lung, NOS": 0.2,
        "T=2": 0.7,
    }


@pytest.mark.parametrize("text", ["5%", "A=0.1,B", "A=0.1,A=0.2", "=0.1", "A=1.2.3"])
def test_malformed_prevalence_is_refused(text, capsys):
    with pytest.raises(SystemExit):
        parse_prevalence(text)
    assert "A=0.1,B=0.9" in capsys.readouterr().err


def test_every_mapped_option_exists(capsys):
    for command in ("run", "compare", "predict"):
        with pytest.raises(SystemExit):
            run_command(command, "--help")
    assert set(OPTIONS.values()) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


def test_notes_name_options_only_on_the_command_line(tmp_path, capsys):
    inputs = write_cohort(tmp_path, *make_marker_dataset())
    run_command("run", *inputs, "--repeats", 1, "--out", tmp_path / "cli")
    (note,) = (note for note in read_metrics(tmp_path / "cli")["notes"] if "--scale" in note)
    assert f"note: {note}" in capsys.readouterr().err
    assert "--scale" in (tmp_path / "cli" / "report.html").read_text(encoding="utf-8")

    cohort = genesel.read_cohort(inputs[0], inputs[2])
    genesel.write_results(genesel.run(genesel.GenePanel(), cohort, repeats=1), tmp_path / "python")
    assert note.replace("--scale", "scale") in read_metrics(tmp_path / "python")["notes"]
