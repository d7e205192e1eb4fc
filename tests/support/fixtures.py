"""Cached results, a report parser and command-line helpers."""

import json
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd

import genesel
from genesel.cli import main
from genesel.report.html import render_page
from genesel.report.writer import create_page
from support.datasets import make_cohort, make_marker_dataset

MARKUP_CLASSES = ["<script>", "$x_1$", "=1+1", "Müller 神経"]
MARKUP_GENES = ["</svg><img src=x>", "$\\nope{$", "_hidden"]


def run_command(*arguments, expected_status=0):
    """Run the command line in this process, and check its exit status."""
    assert main(list(map(str, arguments))) == expected_status


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text(encoding="utf-8"))


def run_quickly(cohort, model=None, **options):
    options = {"folds": 2, "repeats": 1, "sizes": (), "n_jobs": 1} | options
    return genesel.run(model or genesel.GenePanel(), cohort, **options)


@cache
def create_epsvm_run():
    """Return a run with every optional figure, and names that resemble markup or formulas."""
    X, y = make_marker_dataset((10, 10, 10, 10), n_genes=30, shift=3)
    X.index = y.index = [f'<b id="s{i}">\x1b\u202e' for i in range(len(X))]
    X = X.rename(columns=dict(zip(["g1", "g2", "g3"], MARKUP_GENES, strict=True)))
    y = y.map(dict(zip("ABCD", MARKUP_CLASSES, strict=True)))
    cohort = make_cohort(
        X,
        y,
        {"_hidden": "TP53"},
        site=["<i>north"] * 10 + ["south", "west"] * 15,
        age=np.random.default_rng(0).integers(20, 80, len(X)).astype(str),
    )
    model = genesel.GenePanel("epsvm", n_genes=8, positive="=1+1", specificity=0.8)
    options = {"batch": "site", "covariates": ["age"], "prevalence": 0.1, "permutations": 2}
    return run_quickly(cohort, model, sizes=(4,), **options)


@cache
def create_linear_run():
    cohort = make_cohort(*make_marker_dataset(shift=3), {"g1": "<b>MYC"})
    return run_quickly(cohort, genesel.GenePanel(n_genes=3), learning_curve=True)


@cache
def create_survival_run():
    X, y = make_marker_dataset((20, 20), n_genes=20, shift=2)
    times = np.random.default_rng(1).exponential(np.exp(-X["g1"]))
    outcome = pd.DataFrame({"time": times.clip(max=1), "event": times < 1}, X.index)
    return run_quickly(replace(make_cohort(X, y), y=outcome), genesel.SurvivalPanel(n_genes=2))


@cache
def create_swarm_run():
    swarm = genesel.SwarmSelector(n_particles=10, max_iter=6, pool_size=30)
    return run_quickly(make_cohort(*make_marker_dataset(shift=2)), genesel.GenePanel(swarm))


@cache
def create_comparison():
    X, y = make_marker_dataset((12, 12, 12), shift=6)
    panel = genesel.GenePanel(n_genes=4, annotation={"g1": "MYC"})
    models = {"<b>": panel, "noise": genesel.GenePanel(panel=["g9", "g8"])}
    return genesel.compare(models, X, y, folds=2, repeats=1, n_jobs=1)


@cache
def create_prediction(*, has_labels):
    """Score samples of which s1 is a training sample, s2 an outlier and s3 has a missing value."""
    run = create_epsvm_run()
    X, y = make_marker_dataset((10, 10, 10, 10), n_genes=30, shift=3, seed=1)
    X.columns = run.cohort.X.columns
    X.iloc[0] = run.cohort.X.iloc[0]
    X.loc["s2", run.model.genes_[0]] = 90.0
    X.loc["s3", run.model.genes_[0]] = np.nan
    y = y.map(dict(zip("ABCD", MARKUP_CLASSES, strict=True))).mask(y.index == "s4")
    return genesel.predict(
        run.model, X, y if has_labels else None, scale="log", min_probability=0.7
    )


class ParsedPage(HTMLParser):
    """A report's tags, its text outside and inside figures, and the cells of its tables by id."""

    def __init__(self, result, provenance=None):
        super().__init__()
        self.html = render_page(create_page(result, provenance))
        self.tags, self._texts, self.svg_texts, self.tables = [], [], [], {}
        self._table = self._in_svg = None
        self.feed(self.html)
        self.tables = {k: [[c.strip() for c in row] for row in v] for k, v in self.tables.items()}
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "svg":
            self._in_svg = True
        elif tag == "table":
            self._table = self.tables.setdefault(dict(attrs).get("id"), [])
        elif tag == "tr":
            self._table.append([])
        elif tag in ("td", "th"):
            self._table[-1].append("")

    def handle_endtag(self, tag):
        if tag == "svg":
            self._in_svg = False
        elif tag == "table":
            self._table = None

    def handle_data(self, data):
        (self.svg_texts if self._in_svg else self._texts).append(data)
        if self._table and self._table[-1]:
            self._table[-1][-1] += data

    @property
    def figures(self):
        return {attrs["aria-label"] for tag, attrs in self.tags if tag == "svg"}


@cache
def get_parsed_page(result):
    return ParsedPage(result)
