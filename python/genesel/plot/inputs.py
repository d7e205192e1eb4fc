"""The parts of a result that figures read."""

from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np

from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.model.heads.cox import RISK_GROUPS
from genesel.panel.survival import SurvivalPanel, compute_risk_scores
from genesel.panel.table import summarise_by_gene
from genesel.plot.drawing import describe_subset
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.utils.arrays import Float32Array, IntArray, subsample_evenly
from genesel.utils.errors import InputError
from genesel.workflows.predict import Prediction
from genesel.workflows.run import Run

type EvaluatedResult = Run | AnyEvaluation | Prediction

MAX_SAMPLES = 600
MAX_VALUES = 20_000_000
SUBSAMPLED_VALUE_COUNT = 5_000_000


def get_evaluation(result: EvaluatedResult) -> AnyEvaluation:
    match result:
        case Run(evaluation=evaluation) | Prediction(validation=evaluation) if evaluation:
            return evaluation
        case Evaluation() | SurvivalEvaluation():
            return result
    raise InputError(
        "result must have an estimate, from run, evaluate, or predict with labels. "
        "For a comparison, pass one of its `results`."
    )


def get_class_evaluation(result: EvaluatedResult) -> Evaluation:
    if not isinstance(evaluation := get_evaluation(result), Evaluation):
        raise InputError("result must be of a classifier, not of a survival model.")
    return evaluation


class TrainingView:
    """At most `MAX_SAMPLES` samples of a run, by class or, for survival, by risk group.

    Only the largest classes are subsampled.
    """

    def __init__(self, run: Run) -> None:
        # A strong reference would keep the key of `_views` alive.
        self._run: Run = proxy(run)
        model, outcome = run.model.model_, run.outcome
        if isinstance(run.model, SurvivalPanel):
            outcome = _divide_by_risk(run)
        y, self.classes, self.genes = outcome.codes, outcome.classes, summarise_by_gene(run.panel)
        self.class_gene_mask = model.class_gene_mask
        self.n_input_genes = run.matrix.n_genes
        self.panel_columns = model.get_profiles().input_columns[model.panel]
        self.unit = "ranks" if model.normaliser.baseline.is_scale_free else "log scale"

        class_sizes = np.bincount(y)
        totals = np.minimum(class_sizes, np.arange(1, MAX_SAMPLES + 1)[:, None]).sum(axis=1)
        max_class_size = int((totals <= MAX_SAMPLES).sum())
        members = [np.flatnonzero(y == code) for code in range(len(class_sizes))]
        self._rows = np.concatenate([subsample_evenly(rows, max_class_size) for rows in members])
        self.y = y[self._rows]
        self.sample_subset = describe_subset(len(self.y), len(y), "samples")
        self.log_expression = run.compute_log_expression(self._rows).to_numpy()
        self.z_scores = model.normaliser.scaler.compute_z_scores(self.log_expression)

    @cached_property
    def sampled_columns(self) -> IntArray:
        """All input columns or, if too many, evenly spaced ones and one that is known to vary."""
        columns = np.arange(self.n_input_genes)
        max_values = SUBSAMPLED_VALUE_COUNT if self.sample_subset else MAX_VALUES
        if len(self.y) * len(columns) <= max_values:
            return columns
        columns = subsample_evenly(columns, SUBSAMPLED_VALUE_COUNT // len(self.y))
        return np.union1d(columns, self.panel_columns[:1])

    @cached_property
    def background(self) -> tuple[IntArray, Float32Array]:
        """The usable columns among `sampled_columns`, and their z-scores."""
        return self._run.compute_z_scores(self._rows, self.sampled_columns)


def _divide_by_risk(run: Run) -> ClassOutcome:
    """Return the lower and upper halves of the training risk scores, as in the panel table."""
    model = run.model.model_
    values = run.matrix.get_values(None, model.get_profiles().input_columns)
    matrix = ExpressionMatrix(
        values, run.matrix.samples, model.gene_ids, clinical=run.cohort.samples
    )
    ranks = compute_risk_scores(model, matrix).argsort(kind="stable").argsort()
    return ClassOutcome(np.char.add(RISK_GROUPS, " risk"), 2 * ranks // len(ranks))


_views: WeakKeyDictionary[Run, TrainingView] = WeakKeyDictionary()


def get_training_view(run: Run) -> TrainingView:
    if not isinstance(run, Run):
        raise InputError(f"run must be the result of genesel.run, not {type(run).__name__}.")
    if run not in _views:
        _views[run] = TrainingView(run)
    return _views[run]
