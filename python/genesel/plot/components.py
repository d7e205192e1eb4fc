"""Principal components of the training samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.linalg import eigh
from sklearn.utils.extmath import svd_flip

from genesel.plot import drawing, limits
from genesel.plot.drawing import TRAINING_TITLE, describe_subset
from genesel.plot.inputs import get_training_view
from genesel.plot.palette import GREY, LIGHT_GREY, get_class_colour
from genesel.utils.arrays import FloatArray
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list, truncate_name
from genesel.utils.runtime import limit_library_threads
from genesel.workflows.run import Run


def pca(run: Run, ax: Axes | None = None, *, all_genes: bool = False, legend: bool = True) -> Axes:
    """The training samples on the first two principal components of the panel's z-scores.

    `all_genes=True` uses every usable gene, or an evenly spaced subset of a very large matrix.
    """
    view = get_training_view(run)
    if all_genes:
        z_scores: NDArray[Any] = view.background[1]
        genes = describe_subset(len(view.sampled_columns), view.n_input_genes, "genes")
    else:
        z_scores = view.z_scores
        genes = f"panel of {format_count(z_scores.shape[1], 'gene')}"
    ax = drawing.prepare_axes(ax, TRAINING_TITLE, genes or "all genes", view.sample_subset)
    scores, labels = _project_samples(z_scores)
    size = np.clip(0.3 * min(drawing.get_size_in_points(ax)) / len(scores) ** 0.5, 3.2, 6)
    handles = [
        ax.plot(*scores[view.y == code].T, markersize=size, **drawing.get_marker_style(code))[0]
        for code in range(len(view.classes))
    ]
    ax.set(xticks=[], yticks=[], xlabel=labels[0], ylabel=labels[1])
    if legend:
        drawing.draw_legend(ax, handles, list(view.classes))
    return ax


def class_pca(run: Run, ax: Axes | None = None, *, classes: Sequence[Any] | None = None) -> Axes:
    """One chart per class: principal components of its own genes, with other classes in grey.

    `classes` are by default the first 12 that have genes.
    """
    view = get_training_view(run)
    names = [str(name) for name in view.classes]
    available = [name for name, mask in zip(names, view.class_gene_mask, strict=True) if mask.any()]
    if classes is None:
        requested = available[: limits.MAX_PCA_CLASSES]
    else:
        requested = list(map(str, np.atleast_1d(classes)))
    if not requested or not set(requested) <= set(available):
        raise InputError(
            f"classes must be among those with genes ({format_name_list(available, 20)}), "
            f"not {classes!r}."
        )
    class_subset = describe_subset(len(requested), len(names), "classes") if classes is None else ""
    ax = drawing.prepare_axes(ax, TRAINING_TITLE, class_subset, view.sample_subset, has_frame=False)
    left, bottom, width, height = drawing.create_grid(ax, len(requested), limits.PCA_COLUMN_COUNT)
    left, bottom, width, height = left + 14, bottom + 16, width - 30, height - 40
    drawing.draw_cell_spines(ax, left, bottom, width, height)
    size = float(np.clip(0.3 * height / len(view.y) ** 0.5, 2.2, 5))
    label_style = {"color": GREY, "fontsize": "x-small", "rotation_mode": "anchor"}
    for x0, y0, name in zip(left, bottom, requested, strict=True):
        code = names.index(name)
        is_member, gene_mask = view.y == code, view.class_gene_mask[code]
        scores, labels = _project_samples(view.z_scores[:, gene_mask])
        ranges = np.ptp(scores, axis=0)
        fractions = (scores - scores.min(axis=0)) / np.where(ranges > 0, ranges, 1)
        x, y = ((0.04 + 0.92 * fractions) * (width, height) + (x0, y0)).T
        drawing.draw_dots(ax, x[~is_member], y[~is_member], size, LIGHT_GREY)
        drawing.draw_dots(ax, x[is_member], y[is_member], 1.2 * size, get_class_colour(code))
        title = f"{truncate_name(name, 19)} ({format_count(gene_mask.sum(), 'gene')})"
        drawing.draw_text(ax, x0 + width / 2, y0 + height + 8, title, fontweight="bold")
        drawing.draw_text(ax, x0 + width / 2, y0 - 7, labels[0], **label_style)
        drawing.draw_text(ax, x0 - 7, y0 + height / 2, labels[1], rotation=90, **label_style)
    return ax


def _project_samples(z_scores: NDArray[Any]) -> tuple[FloatArray, list[str]]:
    """Return two coordinates per sample, and axis labels. For one gene, the second is jitter."""
    n_samples, n_components = len(z_scores), min(2, *z_scores.shape)
    centred = z_scores - z_scores.mean(axis=0)
    with limit_library_threads():
        # The Gram matrix gives exact PCA, and is faster than an SVD of a wide matrix.
        gram = centred @ centred.T
        values, vectors = eigh(gram, subset_by_index=(n_samples - n_components, n_samples - 1))
    values = values[::-1].clip(min=0)
    scores = svd_flip(vectors[:, ::-1].astype(float), None)[0] * np.sqrt(values)
    fractions = values / (np.trace(gram) or 1)
    labels = [f"PC{index + 1} ({fraction:.0%})" for index, fraction in enumerate(fractions)]
    if len(labels) == 1:
        return np.c_[scores, drawing.compute_jitter(len(scores))], [*labels, "Jitter"]
    return scores, labels
