"""A fitted panel, from raw values to probabilities, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.matrix import ExpressionMatrix
from genesel.model.heads.base import Head
from genesel.model.input_profile import TrainingProfiles
from genesel.preprocessing.clinical import ClinicalTerms
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.statistics import compute_row_means
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic


@dataclass(frozen=True, eq=False)
class PanelModel:
    gene_ids: pd.Index
    """Every column index in the model refers to these. A final model has only those it reads."""
    classes: NDArray[Any]
    normaliser: Normaliser
    head: Head
    class_gene_mask: BoolArray
    """Classes x panel genes: the classes that each gene was selected for."""
    class_proportions: FloatArray | None = None
    """Those of training. A format-1 model has none, and its probabilities give no risks."""
    clinical: ClinicalTerms | None = None
    positive: int | None = None
    threshold: float | None = None
    """A probability of class `positive` above this is a positive screen."""
    profiles: TrainingProfiles | None = None
    """Set by the final fit only."""
    symbols: Mapping[str, str] = field(default_factory=dict)
    read_options: Mapping[str, Any] | None = None
    """How the training files were read. None stands for the rules of format 1."""
    notes: Sequence[Diagnostic] = ()
    """The diagnostics of the fit. They are not saved."""

    @property
    def panel(self) -> IntArray:
        return self.normaliser.scaler.columns

    @property
    def required_columns(self) -> IntArray:
        return pd.unique(np.concatenate([self.panel, self.normaliser.baseline.columns]))

    def get_gene_ids(self, columns: IntArray) -> list[str]:
        return self.gene_ids[columns].tolist()

    def get_profiles(self) -> TrainingProfiles:
        assert self.profiles is not None, "only a final model accepts new input"
        return self.profiles

    def compute_panel_values(self, matrix: ExpressionMatrix) -> FloatArray:
        """Return the panel's normalised log2 values, with missing ones filled in."""
        return self.normaliser.scaler.invert(self.normaliser.transform(matrix))

    def compute_comparable_values(self, matrix: ExpressionMatrix) -> FloatArray:
        """Return the panel's values for display beside those of training, with NaN if missing."""
        values, scaler = self.normaliser.compute_log_expression(matrix), self.normaliser.scaler
        if not self.normaliser.baseline.is_portable:
            return values
        values -= compute_row_means(values)[:, None]
        variance = scaler.means.var() + (scaler.standard_deviations**2).mean()
        gains = np.sqrt(variance / np.fmax(compute_row_means(values**2), 1e-12))
        return scaler.means.mean() + values * gains[:, None]

    def build_features(self, matrix: ExpressionMatrix, rows: IntArray | None = None) -> FloatArray:
        """Return the head's input, from a matrix whose columns are `gene_ids`."""
        z_scores = self.normaliser.transform(matrix, rows, self.head.missing_value)
        return self.add_clinical_terms(z_scores, matrix, rows)

    def add_clinical_terms(
        self, z_scores: FloatArray, matrix: ExpressionMatrix, rows: IntArray | None
    ) -> FloatArray:
        return self.clinical.build_features(z_scores, matrix, rows) if self.clinical else z_scores

    def compute_probabilities(
        self, matrix: ExpressionMatrix, rows: IntArray | None = None
    ) -> FloatArray:
        """Return samples x classes, at equal class proportions."""
        return self.head.compute_probabilities(self.build_features(matrix, rows))

    def compute_contributions(self, matrix: ExpressionMatrix) -> pd.DataFrame:
        """Return samples x (panel genes, clinical terms), for the two most probable classes."""
        features = self.build_features(matrix)
        ranking = np.argsort(-self.head.compute_probabilities(features), axis=1, kind="stable")
        contributions = self.head.compute_contributions(features, ranking[:, 0], ranking[:, 1])
        names = self.get_gene_ids(self.panel)
        if self.clinical:
            names += self.clinical.names
            contributions = contributions[:, np.argsort(self.clinical.head_columns)]
        return pd.DataFrame(contributions, matrix.samples.rename("sample"), names)
