"""Formatting of users' text for messages, terminals, figures and notebooks."""

import re
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Control characters, bidirectional overrides, and code points that UTF-8 or XML cannot encode.
_CONTROL_CHARACTERS = re.compile(
    "[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: object) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def truncate_name(name: object, max_length: int = 24) -> str:
    """Elide the middle of `name`, since long names tend to differ at one end."""
    text = escape_control_characters(name)
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    return f"{text[: max_length - suffix_length - 1]}…{text[len(text) - suffix_length :]}"


def format_name_list(names: Iterable[object], max_count: int = 5) -> str:
    """Quote the first `max_count` names, and count the others."""
    quoted = [repr(str(name)) for name in names]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def format_notebook_html(heading: str, cautions: Iterable[str], *tables: pd.DataFrame) -> str:
    items = "".join(f"<li>{escape(caution)}</li>" for caution in cautions)
    body = "".join(table.to_html(max_rows=40, float_format="{:.3f}".format) for table in tables)
    # Without these classes, Jupyter typesets a name such as $x_1$.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(heading)}</b></p><ul>{items}</ul>{body}</div>"
    )
