"""The style that all figures share, and primitives that draw many shapes with few artists."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from genesel.plot.palette import GREY, LIGHT_GREY, get_class_colour
from genesel.utils.arrays import FloatArray
from genesel.utils.formatting import truncate_name

TRAINING_TITLE, HELD_OUT_TITLE = "Training data", "Held-out samples"

_MAX_LEGEND_ENTRIES = 14
# Dollar signs and backslashes in users' names are not markup.
_LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS = "os^DvPX"
_LINE_STYLES = ("-", "--", "-.", (0, (1, 1)), (0, (7, 1.5)))


def prepare_axes(ax: Axes | None, *title_parts: str, has_frame: bool = True) -> Axes:
    """Return `ax` or pyplot's current axes, titled with the non-empty `title_parts`."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    if has_frame:
        ax.spines[["top", "right"]].set_visible(False)
    else:
        ax.set_axis_off()
    # An explicit `y` skips Matplotlib's slow automatic title positioning.
    title = " · ".join(filter(None, title_parts))
    ax.set_title(title, loc="left", y=1, fontsize="small", color=GREY, **_LITERAL_TEXT)
    return ax


def describe_subset(count: int, total: int, plural_noun: str) -> str:
    """Return text such as "80 of 520 genes", or "" if `count` is `total`."""
    return f"{count:,} of {total:,} {plural_noun}" if count < total else ""


def get_size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def get_marker_style(code: int) -> dict[str, Any]:
    """Return a colour and a shape, so that colour alone never distinguishes classes."""
    return {
        "color": get_class_colour(code),
        "marker": _MARKERS[code % len(_MARKERS)],
        "linestyle": "",
        "markeredgewidth": 0,
    }


def get_line_style(code: int) -> dict[str, Any]:
    line_style = _LINE_STYLES[code % len(_LINE_STYLES)]
    return {"color": get_class_colour(code), "linestyle": line_style, "linewidth": 1.4}


def draw_text(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    defaults = {"fontsize": "small", "ha": "center", "va": "center_baseline", **_LITERAL_TEXT}
    ax.text(x, y, text, **defaults | style)


def draw_segments(
    ax: Axes, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, **style: Any
) -> None:
    """Draw line segments as one path, which renders much faster than a `LineCollection`."""
    vertices = np.column_stack(np.broadcast_arrays(x0, y0, x1, y1, np.nan, np.nan)).reshape(-1, 2)
    ax.add_line(Line2D(*vertices.T, **{"solid_capstyle": "butt", **style}))


def draw_dots(ax: Axes, x: ArrayLike, y: ArrayLike, size: float, colour: str) -> None:
    """Draw dots as one path, ten times faster than markers. `x` and `y` must be in points."""
    x, y = np.ravel(x), np.ravel(y)
    draw_segments(
        ax, x, y, x + 0.01, y, color=colour, linewidth=size, solid_capstyle="round", snap=False
    )


def draw_diagonal(ax: Axes, start: float = 0, end: float = 1) -> None:
    ax.plot([start, end], [start, end], color=LIGHT_GREY, linestyle=":", linewidth=1)


def create_grid(
    ax: Axes, cell_count: int, column_count: int
) -> tuple[FloatArray, FloatArray, float, float]:
    """Divide `ax` into cells, which are much faster than subplots, and set its units to points.

    Return the left and bottom of each cell, and their common width and height.
    """
    width, height = get_size_in_points(ax)
    ax.set(xlim=(0, width), ylim=(0, height))
    rows, columns = np.divmod(np.arange(cell_count), column_count)
    cell_width, cell_height = width / min(column_count, cell_count), height / (rows[-1] + 1)
    return columns * cell_width, height - (rows + 1) * cell_height, cell_width, cell_height


def draw_cell_spines(
    ax: Axes, left: FloatArray, bottom: FloatArray, width: float, height: float
) -> None:
    draw_segments(ax, left, bottom, left, bottom + height, color=LIGHT_GREY, linewidth=0.8)
    draw_segments(ax, left, bottom, left + width, bottom, color=LIGHT_GREY, linewidth=0.8)


def compute_jitter(count: int) -> FloatArray:
    """Return a low-discrepancy (golden ratio) sequence from -0.5 to 0.5."""
    return (np.arange(count) * 0.618034 + 0.5) % 1 - 0.5


def label_rows(
    ax: Axes, positions: Iterable[float], names: Sequence[Any], max_length: int = 24
) -> None:
    """Draw `names` left of `ax`, subsampled to fit. Texts are three times faster than ticks."""
    step = math.ceil(7 * len(names) / get_size_in_points(ax)[1])
    transform = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), -5, 0, "points")
    for y, name in list(zip(positions, names, strict=True))[::step]:
        draw_text(ax, 0, y, truncate_name(name, max_length), ha="right", transform=transform)


def label_columns(ax: Axes, positions: ArrayLike, names: Sequence[Any]) -> None:
    """Draw `names` below `ax`, rotated or subsampled to fit."""
    offsets = np.asarray(positions) * get_size_in_points(ax)[0] / np.ptp(ax.get_xlim())
    labels = [truncate_name(name, 20) for name in names]
    widths = 5.2 * np.array([len(label) for label in labels])
    fits_horizontally = (np.diff(offsets) > (widths[1:] + widths[:-1]) / 2).all()
    style = {} if fits_horizontally else {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    transform = offset_copy(ax.get_xaxis_transform(), ax.get_figure(root=True), 0, -8, "points")
    previous_offset = -math.inf
    for x, offset, label in zip(np.asarray(positions), offsets, labels, strict=True):
        if offset - previous_offset >= 9:
            draw_text(ax, x, 0, label, transform=transform, **style)
            previous_offset = offset


def draw_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[Any]) -> None:
    handles, labels = list(handles), [truncate_name(name) for name in names]
    if (omitted_count := len(labels) - _MAX_LEGEND_ENTRIES) > 1:
        handles[_MAX_LEGEND_ENTRIES:] = [Line2D([], [], linestyle="")]
        labels[_MAX_LEGEND_ENTRIES:] = [f"and {omitted_count} more"]
    position: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # Matplotlib hides labels that begin with an underscore, so they are set afterwards.
    legend = ax.legend(handles, ["-"] * len(labels), frameon=False, fontsize="small", **position)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_LITERAL_TEXT)


def set_unit_axis(axis: Axis, label: str) -> None:
    """Make `axis` span 0 to 1."""
    ticks = np.linspace(0, 1, 5)
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_label_text(label, **_LITERAL_TEXT)
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": (-0.02, 1.02)})
