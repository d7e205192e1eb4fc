"""Figures as SVG for the page, rendered deterministically in one pass."""

import io
import math
import threading
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure

from genesel.plot.palette import DARK_GREY, GREY, LIGHT_GREY

_RC_PARAMS: dict[Any, Any] = {
    **{k: v for k, v in matplotlib.rcParamsDefault.items() if not k.startswith("backend")},
    "svg.fonttype": "none",
    "font.family": "DejaVu Sans",  # Bundled with Matplotlib; the stylesheet overrides it.
    "font.size": 10.5,
    "text.color": DARK_GREY,
    "axes.edgecolor": LIGHT_GREY,
    "axes.facecolor": "none",
    "axes.labelcolor": DARK_GREY,
    "axes.labelsize": "small",
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.35,
    "path.snap": False,
    **{f"{axis}tick.color": LIGHT_GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": GREY for axis in "xy"},
    **{f"{axis}tick.labelsize": "small" for axis in "xy"},
}
_MARGIN = 4
# Matplotlib drops lines outside the canvas, so the axes have this padding on every side.
_PADDING = 300
_rc_params_lock = threading.Lock()


@lru_cache(maxsize=4096)
def _estimate_width(character: str) -> float:
    """Return the width of `character` in Helvetica or Arial in ems, usually rounded up."""
    if unicodedata.combining(character):
        return 0.0
    if character in "MWmw%@…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in " .,:;|!'ijlftI()[]/-r":
        return 0.32
    return 0.72 if character.isupper() or not character.isascii() else 0.57


class _PageRenderer(RendererSVG):
    """Leaves glyphs to the browser, so that every script renders, and records text extents.

    This takes half the time of `savefig(bbox_inches="tight")`, which needs a layout pass.
    """

    def __init__(self, width: float, height: float, output: io.StringIO) -> None:
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        super().__init__(width, height, output, metadata=no_metadata)
        self.corners: list[tuple[float, float]] = [(_PADDING, _PADDING)]
        self.corners.append((width - _PADDING, height - _PADDING))

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        size = prop.get_size_in_points()
        return size * sum(map(_estimate_width, s)), 0.95 * size, 0.21 * size

    def draw_text(  # type: ignore[override]
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, **options: Any
    ) -> None:
        width, height, descent = self.get_text_width_height_descent(s, prop, False)
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        self.corners += [
            (x + dx * cos - dy * sin, y - dx * sin - dy * cos)
            for dx in (0, width)
            for dy in (-descent, height - descent)
        ]
        super().draw_text(gc, x, y, s, prop, angle, **options)

    # Group ids would be duplicated between the figures of a page.
    def open_group(self, s: str, gid: str | None = None) -> None:
        pass

    def close_group(self, s: str) -> None:
        pass


def render_svg(
    draw: Callable[[Axes], object], width: float, height: float, label: str, id_salt: str
) -> Markup:
    """Call `draw` on axes of `width` x `height` points, and return an SVG that fits its labels."""
    canvas = np.array([width, height]) + 2 * _PADDING
    output = io.StringIO()
    # rcParams are process-wide, and the user's must neither apply nor change.
    with _rc_params_lock, matplotlib.rc_context(_RC_PARAMS | {"svg.hashsalt": id_salt}):
        figure = Figure(figsize=(canvas[0] / 72, canvas[1] / 72), dpi=72, frameon=False)
        draw(figure.add_axes((*_PADDING / canvas, *(width, height) / canvas)))
        renderer = _PageRenderer(canvas[0], canvas[1], output)
        figure.draw(renderer)
        renderer.finalize()
    left, top = np.floor(np.min(renderer.corners, axis=0)) - _MARGIN
    width, height = np.ceil(np.max(renderer.corners, axis=0)) + _MARGIN - (left, top)
    start_tag = Markup(
        '<svg role="img" aria-label="{}" width="{:g}pt" viewBox="{:g} {:g} {:g} {:g}">'
    )
    # Matplotlib has escaped all text in the body.
    body = Markup(output.getvalue().partition("</defs>")[2])
    return start_tag.format(label, width, left, top, width, height) + body
