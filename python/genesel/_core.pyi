"""The Rust kernels.

`x` is a samples x genes matrix in Fortran order. Invalid arguments raise `ValueError`, and a set
`runtime.cancel_event` raises `concurrent.futures.CancelledError`. Results are picklable
`SimpleNamespace` objects; the classes that describe their fields exist only for type checkers.
"""

from collections.abc import Sequence
from typing import Final, final, type_check_only

from genesel.utils.arrays import BoolArray, Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime

__version__: Final[str]

# The degrees of freedom at which `compact` shrinks sample correlations by half.
PRIOR_DEGREES_OF_FREEDOM: Final[int]
# Upper bounds of `n_hidden`.
MAX_ELM_HIDDEN_NODES: Final[int]
MAX_SWARM_HIDDEN_NODES: Final[int]
# Bounds of an SVM's C and gamma.
MIN_SVM_PARAMETER: Final[float]
MAX_SVM_PARAMETER: Final[float]

# The scale, its parameter, and each sample's log2 size factor and slope.
type _Transform = tuple[str, float, FloatArray, FloatArray] | None
# Class codes, each sample's detection limit, and the mask of exempt columns.
type _Detection = tuple[IntArray, FloatArray, BoolArray] | None
# The training and validation rows of each fold.
type _Splits = Sequence[tuple[IntArray, IntArray]]

def fit_inverse_temperature(scores: FloatArray, y: IntArray, weights: FloatArray) -> float: ...
def compute_brier_score(logits: FloatArray, y: IntArray, weights: FloatArray) -> float: ...
def compute_log_expression(
    values: Float32Array | FloatArray,
    rows: IntArray,
    columns: IntArray,
    transform: _Transform,
    runtime: Runtime,
) -> FloatArray: ...

@type_check_only
class SampleLines:
    offsets: FloatArray
    slopes: FloatArray

def fit_sample_lines(
    values: Float32Array | FloatArray,
    rows: IntArray,
    columns: IntArray,
    is_linear: bool,
    means: FloatArray,
    variances: FloatArray,
    runtime: Runtime,
) -> SampleLines: ...

@type_check_only
class Standardisation:
    z_scores: Float32Array
    columns: IntArray
    means: FloatArray
    standard_deviations: FloatArray

def standardise(
    values: Float32Array | FloatArray,
    rows: IntArray,
    columns: IntArray,
    transform: _Transform,
    detection: _Detection,
    runtime: Runtime,
) -> Standardisation: ...
def compute_f_statistics(
    x: Float32Array, class_rows: Sequence[IntArray], runtime: Runtime
) -> FloatArray: ...
def compute_iic_scores(
    x: Float32Array, rows: IntArray, y: IntArray, runtime: Runtime
) -> FloatArray: ...
def compute_relieff_scores(
    x: Float32Array, rows: IntArray, y: IntArray, n_neighbours: int, runtime: Runtime
) -> FloatArray: ...

@type_check_only
class GeneSequence:
    genes: IntArray
    centres: FloatArray
    saturation_coefficients: FloatArray

def select_compact_sequences(
    x: Float32Array,
    y: IntArray,
    row_sets: Sequence[IntArray],
    include: IntArray,
    n_genes: int,
    runtime: Runtime,
    is_linear: BoolArray | None = None,
    nuisance: tuple[Float32Array, Float32Array] | None = None,
) -> list[GeneSequence]:
    """Return the genes in selection order, for each of `row_sets`.

    Genes in `is_linear` are never saturated. `nuisance` is `(variances, factor)`, and adds
    `diag(variances) + factor.T @ factor` to the within-class covariance.
    """

# Times, event indicators and stratum codes.
type _FollowUp = tuple[FloatArray, BoolArray, IntArray]

def select_survival_sequences(
    x: Float32Array,
    sets: Sequence[tuple[IntArray, FloatArray, IntArray, int]],
    clinical: IntArray,
    include: IntArray,
    n_genes: int,
    runtime: Runtime,
) -> list[IntArray]:
    """Return a gene order for each set: its rows, martingale residuals, batches and event count."""

@type_check_only
class CoxFit:
    coefficients: FloatArray
    information: FloatArray
    residuals: FloatArray
    baseline_hazards: FloatArray
    """The cumulative hazard at each sample's time, for a linear predictor of 0."""

def fit_cox(
    x: FloatArray,
    follow_up: _FollowUp,
    penalties: FloatArray,
    offsets: FloatArray,
    runtime: Runtime,
) -> CoxFit:
    """Maximise Efron's log partial likelihood minus `penalties @ coefficients**2 / 2`."""

def count_concordant_pairs(
    follow_up: _FollowUp, scores: FloatArray, weights: FloatArray
) -> list[FloatArray]:
    """Return each sample's weight of concordant pairs, and of comparable pairs."""

@type_check_only
class ElasticNetPath:
    """A genes x alphas matrix in compressed sparse column form."""

    alphas: FloatArray
    column_starts: IntArray
    genes: IntArray
    coefficients: FloatArray
    converged: bool

def fit_elastic_net_paths(
    x: Float32Array | FloatArray,
    targets: FloatArray,
    row_sets: Sequence[IntArray],
    l1_ratio: float,
    alphas: FloatArray,
    alphas_are_relative: bool,
    fit_intercept: bool,
    max_genes: int,
    runtime: Runtime,
) -> list[ElasticNetPath]:
    """Return a path for each column of `targets` and, within it, each of `row_sets`.

    A path ends with its first solution of at least `max_genes` genes.
    """

@type_check_only
class DecisionGrid:
    decision_values: FloatArray  # Flattened gamma x C x sample.
    converged: bool

def compute_svm_decision_grid(
    x: Float32Array,
    is_positive: BoolArray,
    splits: _Splits,
    c_values: Sequence[float] | FloatArray,
    gammas: Sequence[float] | FloatArray,
    runtime: Runtime,
) -> DecisionGrid: ...

@type_check_only
class BestGridPoint:
    c: float
    gamma: float
    error: float
    loss: float
    decision_values: Float32Array  # NaN for a row in no validation set.
    converged: bool

def tune_svms(
    x: Float32Array,
    rows: IntArray,
    candidates: Sequence[tuple[Sequence[IntArray], Sequence[BoolArray]]],
    splits: _Splits,
    c_values: Sequence[float],
    gammas: Sequence[float],
    runtime: Runtime,
) -> list[BestGridPoint]:
    """Return one result per target. A candidate is (columns per fold, targets)."""

@type_check_only
class FittedSvm:
    weights: FloatArray
    bias: float
    converged: bool

def fit_svms(
    x: Float32Array,
    columns: IntArray,
    problems: Sequence[tuple[BoolArray, float, float]],
    runtime: Runtime,
) -> list[FittedSvm]:
    """Fit an RBF SVM for each (is_positive, C, gamma) in `problems`."""

@type_check_only
class RfeRanking:
    genes: IntArray  # `include`, then the other columns in reverse elimination order.
    converged: bool

def rank_by_svm_rfe(
    x: Float32Array,
    label_sets: Sequence[Sequence[Sequence[float]]],
    include: IntArray,
    c: float,
    genes_per_step: int,
    fraction_per_step: float,
    halving_limit: int,
    runtime: Runtime,
) -> list[RfeRanking]: ...

@type_check_only
class ElmLayer:
    weights: Float32Array  # Hidden nodes x genes.
    biases: Float32Array

def generate_elm_layer(n_genes: int, n_hidden: int, seed: int) -> ElmLayer: ...

@type_check_only
class ElmFit:
    output_weights: FloatArray
    validation_outputs: FloatArray

def fit_elm(
    x: Float32Array,
    y: IntArray,
    class_weights: FloatArray,
    folds: IntArray,
    n_hidden: int,
    ridges: Sequence[float],
    seed: int,
    runtime: Runtime,
) -> list[ElmFit]:
    """Return one fit for each of `ridges`."""

def compute_gcs_scores(
    x: Float32Array,
    y: IntArray,
    class_weights: FloatArray,
    n_hidden: int,
    ridge: float,
    seeds: Sequence[int],
    runtime: Runtime,
) -> FloatArray: ...

@type_check_only
class ScoredSubset:
    genes: list[int]
    accuracy: float
    loss: float

@type_check_only
class SwarmRun:
    best: ScoredSubset
    archive: list[ScoredSubset]  # The best subset of each size, by ascending size.
    fitness_history: list[float]
    accuracy_history: list[float]

@final
class SubsetEvaluator:
    """Cross-validates an ELM on subsets of the columns of `x`."""

    def __init__(
        self, x: Float32Array, y: IntArray, folds: IntArray, n_hidden: int, ridge: float
    ) -> None: ...
    def score_subsets(
        self, subsets: Sequence[Sequence[int]], seed: int, runtime: Runtime
    ) -> list[ScoredSubset]: ...
    def run_swarms(
        self,
        update_rule: str,
        gcs: FloatArray,
        clusters: Sequence[IntArray],
        n_fixed: int,
        initial_size: int,
        max_size: int,
        gene_cost: float,
        n_particles: int,
        n_iterations: int,
        target_fitness: float,
        seeds: Sequence[int],
        runtime: Runtime,
    ) -> list[SwarmRun]:
        """Run one swarm per seed. `update_rule` is "sigmoid", "continuous" or "modified"."""
