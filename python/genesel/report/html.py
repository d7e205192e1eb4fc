"""Rendering a page as one self-contained HTML file."""

import base64
import hashlib
import math
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from genesel.evaluation.metrics.formatting import METRIC_LABELS, format_interval
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.model import formula
from genesel.model.heads.linear import LinearHead
from genesel.panel.survival import SurvivalPanel
from genesel.panel.table import get_effect_column
from genesel.plot import estimate_rows
from genesel.plot.palette import get_class_colour
from genesel.report import tables
from genesel.report.pages import common
from genesel.report.pages.base import Page
from genesel.utils.diagnostics import Parameter
from genesel.utils.formatting import escape_control_characters, format_count, truncate_name


def render_page(page: Page[Any]) -> str:
    """Return the HTML. The same result and provenance give the same bytes."""
    methods = [
        *page.describe_methods(),
        f"The analysis used genesel {page.provenance.versions['genesel']}.",
    ]
    return (
        _create_environment()
        .get_template(page.template_name)
        .render(
            page=page,
            result=page.result,
            provenance=page.provenance,
            summary=page.build_summary(),
            methods_paragraph=" ".join(methods),
            figures=page.draw_figures(),
        )
    )


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("genesel.report"),
        autoescape=True,
        finalize=_escape_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    directory = files("genesel.report") / "templates"
    script = (directory / "page.js").read_text("utf-8")
    environment.globals.update(
        stylesheet=Markup((directory / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        tables=tables,
        get_class_colour=get_class_colour,
        format_count=format_count,
        METRIC_LABELS=METRIC_LABELS,
        common=common,
        Parameter=Parameter,
        formula=formula,
        estimate_rows=estimate_rows,
        get_effect_column=get_effect_column,
    )
    environment.filters.update(
        truncate_name=truncate_name,
        format_interval=format_interval,
        format_number=_format_number,
        format_risk=common.format_risk,
    )
    environment.tests.update(
        survival=lambda value: isinstance(value, SurvivalPanel | SurvivalEvaluation),
        linear=lambda model: isinstance(model.model_.head, LinearHead),
    )
    return environment


def _escape_text(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return escape_control_characters(value) if is_text else value


def _format_number(value: float, format_spec: str = "z.2f") -> str:
    return "n/a" if math.isnan(value) else format(value, format_spec)
