"""The search of a swarm. None of these figures is an estimate of accuracy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genesel.methods.swarm.diagnostics import SwarmDiagnostics
from genesel.panel.estimator import GenePanel
from genesel.plot import drawing
from genesel.plot.drawing import TRAINING_TITLE, describe_subset
from genesel.plot.palette import BLUE, DARK_GREY, LIGHT_GREY, ORANGE
from genesel.utils.arrays import subsample_evenly
from genesel.utils.errors import InputError
from genesel.utils.formatting import truncate_name
from genesel.workflows.run import Run

_MAX_RUNS = 30
_MAX_ITERATIONS = 500
_MAX_POOL_GENES = 2_000
_MAX_LABELLED_GENES = 12


def gcs_by_cluster(result: Run | GenePanel, ax: Axes | None = None) -> Axes:
    """The gene-to-class sensitivity of the dropped, searched and selected first-pool genes."""
    model, diagnostics = _get_diagnostics(result)
    genes, gcs, clusters = diagnostics.gene_ids, diagnostics.gcs, diagnostics.clusters
    if gcs is None or clusters is None:
        raise InputError(
            f"result must be of method 'gcsi-mbpso', not {model.settings_['method']!r}."
        )
    is_searched, is_selected = diagnostics.is_in_second_pool, pd.Index(genes).isin(model.genes_)
    is_drawn = is_selected.copy()
    is_drawn[subsample_evenly(np.arange(len(genes)), _MAX_POOL_GENES)] = True
    subset = describe_subset(is_drawn.sum(), len(genes), "genes")
    ax = drawing.prepare_axes(ax, TRAINING_TITLE, subset)
    x = clusters + 0.95 + 0.5 * drawing.compute_jitter(len(genes))
    x[is_selected] = clusters[is_selected] + 1.25
    categories = {
        "dropped": (is_drawn & ~is_searched, LIGHT_GREY, "o", 3),
        "searched": (is_drawn & is_searched & ~is_selected, BLUE, "o", 3),
        "in the panel": (is_selected, ORANGE, "D", 6),
    }
    handles = [
        ax.plot(x[mask], gcs[mask], marker, color=colour, markersize=size, markeredgewidth=0)[0]
        for mask, colour, marker, size in categories.values()
    ]
    if is_selected.sum() <= _MAX_LABELLED_GENES:
        symbols = dict(zip(model.table_["gene"], model.table_["symbol"], strict=True))
        line_height = 9 / drawing.get_size_in_points(ax)[1]
        previous_y = dict.fromkeys(x[is_selected], np.inf)
        for j in sorted(np.flatnonzero(is_selected), key=lambda j: -gcs[j]):
            # A label moves down if it would overlap the previous one of its cluster.
            y = previous_y[x[j]] = min(gcs[j], previous_y[x[j]] - line_height)
            label = truncate_name(symbols[genes[j]] or genes[j], 16)
            drawing.draw_text(ax, x[j], y, f"\N{EN SPACE}{label}", ha="left", color=DARK_GREY)
    ax.set_xlabel("Cluster")
    ax.locator_params(axis="x", nbins=12, integer=True, min_n_ticks=1)
    drawing.set_unit_axis(ax.yaxis, "Gene-to-class sensitivity")
    drawing.draw_legend(ax, handles, list(categories))
    return ax


def convergence(result: Run | GenePanel, ax: Axes | None = None) -> Axes:
    """The best fitness after each iteration, for each run of the swarm and their median."""
    history = _get_diagnostics(result)[1].fitness_history
    runs = subsample_evenly(np.arange(len(history)), _MAX_RUNS)
    iterations = subsample_evenly(np.arange(history.shape[1]), _MAX_ITERATIONS)
    subset = describe_subset(len(runs), len(history), "runs in grey")
    ax = drawing.prepare_axes(ax, TRAINING_TITLE, subset)
    if len(history) > 1:
        ax.plot(iterations + 1, history[np.ix_(runs, iterations)].T, color=LIGHT_GREY, lw=0.7)
    medians = np.median(history[:, iterations], axis=0)
    ax.plot(iterations + 1, medians, ".-", color=BLUE, markevery=[-1])
    ax.set(xlabel="Iteration", ylabel="Search fitness (not accuracy)")
    ax.locator_params(nbins=5, integer=True, min_n_ticks=1)
    return ax


def ranking_agreement(result: Run | GenePanel, ax: Axes | None = None) -> Axes:
    """Each searched gene's rank by selection frequency, in two independent sets of runs."""
    diagnostics = _get_diagnostics(result)[1]
    frequencies = diagnostics.half_frequencies.T[diagnostics.is_in_second_pool]
    ranks = pd.DataFrame(frequencies).rank(ascending=False)
    correlation = f"Spearman's \N{GREEK SMALL LETTER RHO} = {ranks.corr().to_numpy()[0, 1]:z.2f}"
    ax = drawing.prepare_axes(
        ax,
        TRAINING_TITLE,
        f"{diagnostics.runs_per_half} runs each",
        correlation if (ranks.nunique() > 1).all() else "",
    )
    drawing.draw_diagonal(ax, 1, len(ranks))
    points, tie_counts = np.unique(ranks.to_numpy(), axis=0, return_counts=True)
    areas = 14 * np.minimum(tie_counts, 400) ** 0.7
    ax.scatter(points[:, 0], points[:, 1], areas, BLUE, alpha=0.6, linewidths=0, clip_on=False)
    ax.set(xlabel="Rank in the first set of runs", ylabel="Rank in the second set")
    ax.locator_params(nbins=5, integer=True, min_n_ticks=1)
    return ax


def _get_diagnostics(result: Run | GenePanel) -> tuple[GenePanel, SwarmDiagnostics]:
    model = result.model if isinstance(result, Run) else result
    diagnostics = getattr(model, "search_diagnostics_", None)
    if not isinstance(diagnostics, SwarmDiagnostics):
        raise InputError(
            "result must be a run or a fitted GenePanel of a swarm method, and not a loaded model."
        )
    return model, diagnostics
