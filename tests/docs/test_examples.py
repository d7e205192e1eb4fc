"""The `python` and `sh` examples of each page run in order, in a temporary directory."""

import re
import shlex
import subprocess
from functools import cache
from pathlib import Path

import pytest

import genesel
from genesel.cli import main
from genesel.cli.parser import build_parser
from support.datasets import make_cohort, make_count_dataset

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def extract_examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@cache
def get_example_run():
    return genesel.run(
        genesel.GenePanel(n_genes=6), make_cohort(*make_count_dataset((12, 12, 12))), repeats=1
    )


def prepare_example_inputs(directory):
    """Write the files, and return the variables, that the pages assume."""
    cohort = get_example_run().cohort
    cohort.X.T.to_csv(directory / "counts.tsv", sep="\t")
    cohort.y.rename("diagnosis").to_csv(directory / "samples.csv", index_label="sample")
    make_count_dataset((3, 3, 3), seed=1)[0].T.to_csv(directory / "new.tsv", sep="\t")
    names = {"genesel": genesel, "cohort": cohort, "result": get_example_run()}
    return names | {"X": cohort.X, "y": cohort.y, "patients": [i // 2 for i in range(36)]}


@pytest.mark.parametrize("page", list(filter(extract_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = prepare_example_inputs(tmp_path) if page.name != "tutorial.md" else {}
    for language, code in extract_examples(page):
        if "import anndata" in code:
            pytest.importorskip("anndata")
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("genesel "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("command", ["demo", "inspect", "run", "compare", "predict", "adapt"])
def test_every_option_is_in_the_reference(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    options = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.M))
    reference = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    assert options
    assert options <= set(re.findall(r"--[a-z-]+", reference))
