"""Markdown tables."""

import pandas as pd
from tabulate import tabulate


def print_table(title, rows, digits=3):
    """Print a DataFrame with its index, or an iterable of rows whose first row is the header."""
    if isinstance(rows, pd.DataFrame):
        rows = [["", *rows.columns], *rows.itertuples()]
    header, *cells = ([format_cell(value, digits) for value in row] for row in rows)
    print(
        f"### {title}\n\n{tabulate(cells, header, 'github', disable_numparse=True)}\n", flush=True
    )


def format_cell(value, digits):
    if pd.isna(value):
        return "-"
    return f"{value:.{digits}f}" if isinstance(value, float) else str(value)


def join_values(values, digits):
    return " / ".join("-" if pd.isna(value) else f"{value:.{digits}f}" for value in values)
