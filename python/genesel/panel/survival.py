"""The training pipeline for a survival outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from genesel import _core
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.data.survival import SurvivalOutcome, check_survival_table, parse_survival_table
from genesel.methods.base import Method
from genesel.methods.registry import DEFAULT_METHOD
from genesel.methods.survival.cox import fit_cox
from genesel.model.heads.cox import RISK_GROUPS, CoxHead
from genesel.model.panel_model import PanelModel
from genesel.panel.estimator import GenePanel
from genesel.panel.training import FittedSearch
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.errors import InputError

_GROUP_NAMES = np.char.add(RISK_GROUPS, " risk")


def get_cox_head(model: PanelModel) -> CoxHead:
    assert isinstance(model.head, CoxHead)
    return model.head


def compute_risk_scores(
    model: PanelModel, matrix: ExpressionMatrix, rows: IntArray | None = None
) -> FloatArray:
    return get_cox_head(model).compute_risk_scores(model.build_features(matrix, rows))


class SurvivalPanel(GenePanel):
    """Normalise, select a few genes and predict the time to an event, with a Cox model.

    `y` is a DataFrame or structured array with `time` and `event` (1, or 0 if censored). Each
    `batch` is a stratum with its own baseline hazard in training.

    Parameters
    ----------
    horizon : float, optional
        The time that probabilities and their metrics refer to. By default the median follow-up.
    method, n_genes, scale, include, exclude, panel, reference_genes, rank, normalise, candidates
        As in `GenePanel`, like `annotation`, `random_state` and `n_jobs`. Of the methods, only
        "compact" supports survival.

    Attributes
    ----------
    genes_, genes_needed_, scale_, held_out_, notes_
        As in `GenePanel`.
    table_ : DataFrame
        Each gene's hazard ratio per standard deviation, and its fold change between risk groups.
    """

    outcome_type = SurvivalOutcome
    portable, anova_p, positive, specificity = False, None, None, None

    def __init__(
        self,
        method: str | Method = DEFAULT_METHOD,
        *,
        n_genes: int | None = None,
        horizon: float | None = None,
        scale: str = "auto",
        include: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        panel: Iterable[str] | None = None,
        reference_genes: Iterable[str] | str | None = None,
        rank: bool = False,
        normalise: str = "auto",
        candidates: Iterable[str] | None = None,
        annotation: Mapping[str, str] | pd.Series | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        arguments = locals()
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def fit(
        self,
        X: ArrayLike,
        y: Any,
        groups: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        clinical: pd.DataFrame | None = None,
    ) -> Self:
        """Learn the model, as `GenePanel.fit` does. The `clinical` variables are not penalised."""
        check_survival_table(y)
        return super().fit(X, y, groups, batch, clinical)

    @property
    def horizon_(self) -> float:
        return float(get_cox_head(self.model_).horizon)

    @property
    def cutoff_(self) -> float:
        """A risk score above this is in the high-risk group."""
        return float(get_cox_head(self.model_).cutoff)

    @property
    def baseline_survival_(self) -> pd.Series:
        """The probability of no event by each training event time, at a risk score of 0."""
        head = get_cox_head(self.model_)
        times = pd.Index(head.event_times, name="time")
        return pd.Series(np.exp(-head.cumulative_hazards), times, name="survival_probability")

    @property
    def class_expression_(self) -> pd.DataFrame | None:
        """Quantiles of each panel gene's normalised values in each training risk group."""
        table, names = super().class_expression_, zip(self.classes_, _GROUP_NAMES, strict=True)
        return table if table is None else table.rename(dict(names), level="class")

    def predict(self, X: ArrayLike, **options: Any) -> FloatArray:
        """Return risk scores: log hazard ratios against an average training sample.

        The options are those of `GenePanel.predict_proba`.
        """
        prepared = self._prepare_input(X, **options)
        return compute_risk_scores(self.model_, prepared.matrix)

    decision_function = predict

    def predict_proba(self, X: ArrayLike, **options: Any) -> FloatArray:
        """Return the probabilities of no event and of an event by `horizon_`."""
        return super().predict_proba(X, **options)

    def predict_survival(self, X: ArrayLike, times: ArrayLike, **options: Any) -> FloatArray:
        """Return samples x `times`: the probability of no event by each time.

        After the last training event, the probabilities stay constant.
        """
        risk_scores, times = self.predict(X, **options), np.asarray(times, np.float64).ravel()
        if not (times >= 0).all():
            raise InputError(f"times must be 0 or more, not {times.min():g}.")
        return get_cox_head(self.model_).compute_survival(risk_scores, times)

    def assign_risk_groups(self, X: ArrayLike, **options: Any) -> NDArray[np.str_]:
        """Return "low" or "high" for each sample."""
        risk_scores = self.predict(X, **options)
        return RISK_GROUPS[get_cox_head(self.model_).assign_risk_groups(risk_scores)]

    def score(self, X: ArrayLike, y: Any, **options: Any) -> float:
        """Return Harrell's concordance."""
        times, events = parse_survival_table(y, ExpressionMatrix.from_input(X))
        is_known = ~np.isnan(times + events)
        follow_up = times[is_known], events[is_known] == 1, np.zeros(is_known.sum(), np.int64)
        concordant, comparable = _core.count_concordant_pairs(
            follow_up, self.predict(X, **options)[is_known], np.ones(is_known.sum())
        )
        return float(concordant.sum() / comparable.sum()) if comparable.any() else np.nan

    def _describe_panel(
        self, matrix: ExpressionMatrix, samples: SampleSet, model: PanelModel, search: FittedSearch
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Describe the genes as for classes, with the two halves of the training risk scores."""
        outcome = samples.outcome
        assert isinstance(outcome, SurvivalOutcome)
        risk_scores = compute_risk_scores(model, matrix, samples.rows)
        # Halves by rank are never empty, whereas a side of the cut-off can be.
        halves = 2 * risk_scores.argsort(kind="stable").argsort() // len(samples)
        groups = replace(samples, outcome=ClassOutcome(_GROUP_NAMES, halves))
        model = replace(model, classes=_GROUP_NAMES)
        table, summaries = super()._describe_panel(matrix, groups, model, search)
        log_ratios = [
            fit_cox(search.z_scores[:, [gene]], outcome, samples.batches).coefficients[0]
            for gene in search.locate_panel(model)
        ]
        table.insert(table.columns.get_loc("expression"), "hazard_ratio", np.exp(log_ratios))
        return table, summaries

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), estimator_type=None, classifier_tags=None)
