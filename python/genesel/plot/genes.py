"""The panel's genes in the training samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from genesel.panel.table import get_effect_column
from genesel.plot import drawing, limits
from genesel.plot.drawing import TRAINING_TITLE, describe_subset, draw_segments
from genesel.plot.inputs import TrainingView, get_training_view
from genesel.plot.palette import DARK_GREY, GREY, LIGHT_GREY, PALE_GREY, get_class_colour
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list, truncate_name
from genesel.workflows.run import Run

_MAX_Z_SCORE = 2.5
_MAX_DOTS = 4_000
_PROFILE_BIN_COUNT = 200


def heatmap(run: Run, ax: Axes | None = None, *, genes: Sequence[str] | None = None) -> Axes:
    """Z-scores of panel genes (rows) in the training samples, both grouped by class.

    `genes` are ids or symbols, in row order. By default they are the panel's first 80.
    """
    view = get_training_view(run)
    indices = _locate_panel_genes(view, genes, limits.MAX_HEATMAP_GENES)
    if genes is None:
        table = view.genes.iloc[indices]
        codes = pd.Index(view.classes.astype(str)).get_indexer(pd.Index(table["class"]))
        indices = indices[np.lexsort((table[get_effect_column(table)] < 0, codes))]
    n_rows, n_samples = len(indices), len(view.y)
    gene_subset = describe_subset(n_rows, len(view.genes), "genes")
    ax = drawing.prepare_axes(ax, TRAINING_TITLE, gene_subset, view.sample_subset, has_frame=False)
    image = ax.imshow(
        np.where(np.isnan(view.log_expression), np.nan, view.z_scores)[:, indices].T,
        cmap=colormaps["RdBu_r"].with_extremes(bad="#888888"),
        vmin=-_MAX_Z_SCORE,
        vmax=_MAX_Z_SCORE,
        aspect="auto",
        interpolation="none",
        extent=(0, n_samples, n_rows, 0),
    )
    width, height = drawing.get_size_in_points(ax)
    bar_y = n_rows * (1 + 4 / height)
    edges = np.r_[0, np.cumsum(np.bincount(view.y))]
    ax.set(xlim=(0, n_samples), ylim=(n_rows * (1 + 7 / height), 0))
    for code in range(len(view.classes)):
        colour = get_class_colour(code)
        draw_segments(ax, edges[code], bar_y, edges[code + 1], bar_y, color=colour, linewidth=4)
    gap = min(1.5, 0.1 * width / len(edges))
    draw_segments(ax, edges[1:-1], 0, edges[1:-1], 2 * bar_y, color="white", linewidth=gap)
    drawing.label_rows(ax, np.arange(n_rows) + 0.5, list(view.genes["label"].iloc[indices]))
    drawing.label_columns(ax, (edges[1:] + edges[:-1]) / 2, list(view.classes))
    colourbar_height = min(1, 70 / height)
    colourbar = ax.inset_axes((1 + 10 / width, 1 - colourbar_height, 7 / width, colourbar_height))
    ax.figure.colorbar(image, cax=colourbar, ticks=[-2, 0, 2], label="z-score")
    colourbar.spines["outline"].set_visible(False)
    return ax


def expression(run: Run, ax: Axes | None = None, *, genes: Sequence[str] | None = None) -> Axes:
    """Normalised expression by class, with quartiles and median, in one chart per gene.

    `genes` are ids or symbols. By default they are the first of the panel, to fill four rows.
    """
    view = get_training_view(run)
    n_classes = len(view.classes)
    column_count = limits.count_expression_columns(n_classes)
    indices = _locate_panel_genes(view, genes, limits.EXPRESSION_ROW_COUNT * column_count)
    max_dots = max(_MAX_DOTS // (len(indices) * n_classes), 5)
    ax = drawing.prepare_axes(
        ax,
        TRAINING_TITLE,
        view.unit,
        describe_subset(len(indices), len(view.genes), "genes") if genes is None else "",
        view.sample_subset,
        f"at most {max_dots} dots a class" if np.bincount(view.y).max() > max_dots else "",
        has_frame=False,
    )

    left, bottom, width, height = drawing.create_grid(ax, len(indices), column_count)
    left, bottom, width, height = left + 26, bottom + 3, width - 32, height - 24
    values = view.log_expression[:, indices]
    minima, maxima = (np.nan_to_num(ufunc.reduce(values)) for ufunc in (np.fmin, np.fmax))
    y = bottom + height * (values - minima) / np.where(maxima > minima, maxima - minima, 1)

    class_width = width / n_classes
    centres = left + class_width * (np.arange(n_classes)[:, None] + 0.5)
    box_width = min(0.7 * class_width, 26)
    for code, x in enumerate(centres):
        _draw_box_plots(ax, x, y[view.y == code], box_width, max_dots, get_class_colour(code))
    drawing.draw_cell_spines(ax, left, bottom - 2, width, height + 4)
    labels = view.genes["label"].iloc[indices]
    for x0, y0, label, minimum, maximum in zip(left, bottom, labels, minima, maxima, strict=True):
        title = truncate_name(label, max(int((width + 20) / 5.6), 8))
        drawing.draw_text(ax, x0 + width / 2, y0 + height + 9, title, fontweight="bold")
        for tick_y, value in ((y0 + 1, minimum), (y0 + height - 1, maximum)):
            text = f"{value:z.1f}" if 1 < maximum - minimum < 100 else f"{value:z.3g}"
            drawing.draw_text(ax, x0 - 3, tick_y, text, ha="right", color=GREY, fontsize="x-small")
    last_row = centres[:, bottom == bottom[-1]].T
    drawing.label_columns(ax, last_row.ravel(), list(view.classes) * len(last_row))
    return ax


def gene_positions(run: Run, ax: Axes | None = None) -> Axes:
    """The position of each class's genes in the input, and the class's mean z-score for them.

    Each class has a row, whose grey band is the range of mean z-scores in a bin of input genes.
    """
    view = get_training_view(run)
    n_genes, n_rows = view.n_input_genes, min(len(view.classes), limits.MAX_POSITION_CLASSES)
    ax = drawing.prepare_axes(
        ax,
        TRAINING_TITLE,
        describe_subset(n_rows, len(view.classes), "classes"),
        describe_subset(len(view.sampled_columns), n_genes, "genes in grey"),
        view.sample_subset,
    )
    columns, background = view.background
    bin_starts = np.unique(columns * _PROFILE_BIN_COUNT // n_genes, return_index=True)[1]
    for code in range(n_rows):
        is_member, gene_mask = view.y == code, view.class_gene_mask[code]
        profile = background[is_member].mean(axis=0)
        panel_means = view.z_scores[is_member].mean(axis=0)[gene_mask]
        scale = -0.42 / max(np.abs(np.r_[profile, panel_means]).max(), 1e-9)
        band = [code + scale * f.reduceat(profile, bin_starts) for f in (np.minimum, np.maximum)]
        x = columns[bin_starts] + 1
        ax.fill_between(x, band[0], band[1], step="post", color=PALE_GREY, ec=LIGHT_GREY, lw=0.3)
        x, y = view.panel_columns[gene_mask] + 1, code + scale * panel_means
        draw_segments(ax, x, code, x, y, color=get_class_colour(code), linewidth=0.8)
        ax.plot(x, y, markersize=4.5, **drawing.get_marker_style(code))
    rows = np.arange(n_rows)
    draw_segments(ax, 0, rows, n_genes + 1, rows, color=LIGHT_GREY, linewidth=0.5, zorder=1.5)
    ax.set(xlim=(-0.01 * n_genes, 1.01 * n_genes + 1), ylim=(n_rows - 0.45, -0.55), yticks=[])
    ax.set_xlabel("Position of the gene in the input")
    ax.locator_params(axis="x", nbins=6, integer=True)
    ax.spines["left"].set_visible(False)
    drawing.label_rows(ax, rows, list(view.classes[:n_rows]))
    return ax


def _locate_panel_genes(
    view: TrainingView, genes: Sequence[str] | str | None, default_count: int
) -> IntArray:
    """Return the panel indices of the ids or symbols `genes`, or the first `default_count`."""
    if genes is None:
        return np.arange(min(default_count, len(view.genes)))
    genes = [genes] if isinstance(genes, str) else list(genes)
    ids, symbols = view.genes["gene"].to_numpy(), view.genes["symbol"].to_numpy()
    matches = [np.flatnonzero((ids if gene in ids else symbols) == gene) for gene in genes]
    if absent := [gene for gene, rows in zip(genes, matches, strict=True) if not len(rows)]:
        raise InputError(
            f"genes must be ids or symbols of the panel, not {format_name_list(absent)}."
        )
    if not matches:
        raise InputError("genes must name at least one gene of the panel.")
    return np.concatenate(matches)


def _draw_box_plots(
    ax: Axes, x: FloatArray, y: FloatArray, width: float, max_dots: int, colour: str
) -> None:
    """Draw one class in every chart. `y` is samples x charts, and may contain NaN."""
    sorted_y = np.sort(y, axis=0)
    last_rank = np.maximum((~np.isnan(y)).sum(axis=0) - 1, 0)
    # A chart with no value has NaN quartiles, and so no box.
    lower, median, upper = pd.DataFrame(y).quantile([0.25, 0.5, 0.75]).to_numpy()
    draw_segments(ax, x, lower, x, upper, color=colour, linewidth=width, alpha=0.22)
    if len(sorted_y) > max_dots:
        # Evenly spaced ranks preserve the distribution and its extremes.
        ranks = np.outer(np.linspace(0, 1, max_dots), last_rank).round().astype(int)
        sorted_y = np.take_along_axis(sorted_y, ranks, axis=0)
    jittered_x = x + 0.8 * width * drawing.compute_jitter(len(sorted_y))[:, None]
    drawing.draw_dots(ax, jittered_x, sorted_y, np.clip(width / 5, 1.8, 2.6), colour)
    draw_segments(ax, x - width / 2, median, x + width / 2, median, color=DARK_GREY, linewidth=1)
