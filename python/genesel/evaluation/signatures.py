"""Published gene lists as models in a comparison."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.base import clone

from genesel.data.identifiers import normalise_gene
from genesel.data.matrix import ExpressionMatrix
from genesel.panel.estimator import GenePanel
from genesel.utils.diagnostics import Diagnostic, Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list


def drop_absent_genes(
    models: Mapping[str, Any], matrix: ExpressionMatrix
) -> tuple[dict[str, Any], pd.DataFrame | None, list[Diagnostic]]:
    """Limit each fixed panel to the genes of `matrix`. Return the models, counts and notes."""
    models, rows, notes = dict(models), {}, []
    for name, model in list(models.items()):
        if not isinstance(model, GenePanel) or model.panel is None or isinstance(model.panel, str):
            continue
        symbols = model.get_symbols(matrix)
        known = {normalise_gene(key) for g in matrix.genes for key in (g, symbols.get(g, g))}
        listed = list(dict.fromkeys(model.panel))
        absent = [
            gene
            for gene in listed
            if known.isdisjoint(
                normalise_gene(str(key)) for key in (gene, getattr(gene, "symbol", gene))
            )
        ]
        rows[name] = (len(listed), len(absent), list(map(str, absent)))
        if present := [gene for gene in listed if gene not in absent]:
            models[name] = clone(model).set_params(panel=present, n_genes=None)
        else:
            del models[name]
        if absent:
            consequence = "were left out" if present else "it was not evaluated"
            notes.append(
                Diagnostic(
                    f"{len(absent)} of the {len(listed)} genes of {name!r} are not in the matrix, "
                    f"and {consequence}: {format_name_list(absent)}."
                )
            )
    if not models:
        raise InputError(
            t"No gene of any signature is in the matrix, whose genes look like "
            t"{format_name_list(matrix.genes[:3])}; {Parameter('annotation')} adds symbols."
        )
    table = pd.DataFrame(rows.values(), list(rows), ["n_listed", "n_absent", "absent"])
    return models, table.rename_axis("method") if rows else None, notes
