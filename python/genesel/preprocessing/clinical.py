"""Clinical variables as model inputs beside the genes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from genesel.data.covariates import parse_covariate, parse_number_column
from genesel.data.identifiers import find_heading
from genesel.data.labels import normalise_label
from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.preprocessing.statistics import compute_row_means, compute_stratum_means
from genesel.utils.arrays import NO_INDICES, Float32Array, FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

_MIN_SAMPLES_PER_TERM = 4


@dataclass(frozen=True, eq=False)
class ClinicalTerms:
    """A term is a numeric variable, or the indicator of one level of a categorical variable.

    The most frequent level has no term. A missing value or an unseen level gets the training mean.
    Each gene's regression on the terms within classes is subtracted, so that what remains of the
    gene is what it adds to them.
    """

    variables: list[str]
    levels: list[str | None]
    reference_levels: list[str | None]
    """For each term, the level of its variable that has no term."""
    means: FloatArray
    standard_deviations: FloatArray
    gene_slopes: FloatArray
    """Terms x genes."""
    residual_deviations: FloatArray
    head_columns: IntArray
    """The order in which the head takes the genes followed by the terms."""

    @property
    def names(self) -> list[str]:
        pairs = zip(self.variables, self.levels, strict=True)
        return [variable if level is None else f"{variable}={level}" for variable, level in pairs]

    def select_genes(self, indices: IntArray, head_columns: IntArray) -> ClinicalTerms:
        return replace(
            self,
            gene_slopes=self.gene_slopes[:, indices],
            residual_deviations=self.residual_deviations[indices],
            head_columns=head_columns,
        )

    def encode_values(self, matrix: ExpressionMatrix, rows: IntArray | None = None) -> FloatArray:
        """Return samples x terms, with NaN for a missing value or an unseen level."""
        table = pd.DataFrame() if matrix.clinical is None else matrix.clinical
        headings = {name: find_heading(name, table.columns) for name in self.variables}
        if absent := format_name_list(name for name in headings if headings[name] is None):
            raise InputError(
                t"The model needs the variables {absent} in clinical, or in the sample sheet of "
                t"{Parameter('labels')}."
            )
        terms = []
        for variable, heading in headings.items():
            column = table[heading]
            levels = [
                k for name, k in zip(self.variables, self.levels, strict=True) if name == variable
            ]
            if levels == [None]:
                terms.append(parse_number_column(column).to_numpy())
                continue
            reference_level = self.reference_levels[self.variables.index(variable)]
            known = pd.Index([normalise_label(level) for level in (reference_level, *levels)])
            codes = known.get_indexer([normalise_label(value) for value in column])
            terms += [np.where(codes < 0, np.nan, codes == k) for k in range(1, len(known))]
        # A number's spelling is decided from the whole column, so rows are selected last.
        return np.column_stack(terms)[slice(None) if rows is None else rows]

    def compute_z_scores(self, matrix: ExpressionMatrix, rows: IntArray | None) -> FloatArray:
        return np.nan_to_num(
            (self.encode_values(matrix, rows) - self.means) / self.standard_deviations
        )

    def build_features(
        self, gene_z_scores: FloatArray, matrix: ExpressionMatrix, rows: IntArray | None
    ) -> FloatArray:
        terms = self.compute_z_scores(matrix, rows)
        residuals = (gene_z_scores - terms @ self.gene_slopes) / self.residual_deviations
        return np.hstack([residuals, terms])[:, self.head_columns]


def fit_clinical_terms(
    matrix: ExpressionMatrix, samples: SampleSet, z_scores: Float32Array
) -> tuple[ClinicalTerms, Float32Array]:
    """Return the terms, and the adjusted `z_scores` with the terms' z-scores as last columns."""
    assert matrix.clinical is not None
    definitions: list[tuple[str, str | None, str | None]] = []
    for name, column in matrix.clinical.items():
        if (parsed := parse_covariate(column).iloc[samples.rows]).nunique() < 2:
            continue
        if parsed.dtype.kind == "f":
            definitions.append((str(name), None, None))
        else:
            levels = parsed.value_counts().index
            definitions += [(str(name), level, levels[0]) for level in levels[1:]]
    if not 0 < len(definitions) <= len(samples) / _MIN_SAMPLES_PER_TERM:
        raise InputError(
            t"{Parameter('clinical')} ({format_name_list(matrix.clinical.columns)}) gives "
            t"{len(definitions)} terms that vary over {len(samples)} training samples. There must "
            t"be at least 1, and at most 1 for every {_MIN_SAMPLES_PER_TERM} samples."
        )
    variables, levels, reference_levels = map(list, zip(*definitions, strict=True))
    empty = np.empty(0)
    clinical = ClinicalTerms(
        variables, levels, reference_levels, empty, empty, empty, empty, NO_INDICES
    )
    values = clinical.encode_values(matrix, samples.rows)
    means = compute_row_means(values.T)
    clinical = replace(
        clinical, means=means, standard_deviations=np.nan_to_num(values - means).std(axis=0)
    )
    terms = clinical.compute_z_scores(matrix, samples.rows)

    strata = samples.outcome.get_strata()
    within_classes = terms - compute_stratum_means(terms, strata)[strata]
    slopes = np.linalg.pinv(within_classes, rtol=1e-6).astype(np.float32) @ z_scores
    features = np.empty((len(samples), z_scores.shape[1] + len(definitions)), np.float32, order="F")
    residuals = features[:, : z_scores.shape[1]]
    np.subtract(z_scores, (slopes.T @ terms.T.astype(np.float32)).T, out=residuals)
    deviations = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / len(samples)).clip(min=1e-3)
    residuals /= deviations
    features[:, z_scores.shape[1] :] = terms
    return replace(
        clinical, gene_slopes=slopes.astype(float), residual_deviations=deviations.astype(float)
    ), features
