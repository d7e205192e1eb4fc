"""Restoring a fitted estimator from a model file."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from genesel.data.identifiers import clean_symbols
from genesel.model.archive import make_corrupt_model_error, read_model
from genesel.model.heads.cox import CoxHead
from genesel.panel.config import restore_method
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel

# The entries of `settings_` that are not parameters.
_RECORDS = ("method_settings", "adapted")


def load(path: str | PathLike[str]) -> GenePanel:
    """Return the fitted `GenePanel` or `SurvivalPanel` that `save` or `genesel run` wrote."""
    model, metadata = read_model(Path(path))
    try:
        settings, table = dict(metadata["settings"]), pd.DataFrame(metadata["table"])
        estimator_type = SurvivalPanel if isinstance(model.head, CoxHead) else GenePanel
        estimator = estimator_type(**{k: v for k, v in settings.items() if k not in _RECORDS})
        estimator.method = restore_method(settings["method"], settings["method_settings"])
        panel_symbols = clean_symbols(dict(zip(table["gene"], table["symbol"], strict=True)))
        estimator.annotation = panel_symbols | dict(model.symbols)
        model = replace(model, symbols=estimator.annotation)
    except (ValueError, TypeError, LookupError) as error:
        raise make_corrupt_model_error(Path(path), error) from None
    estimator.set_model(model, table, settings).held_out_ = metadata.get("held_out")
    return estimator
