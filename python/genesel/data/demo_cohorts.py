"""Two simulated RNA-seq cohorts of blood samples, for `genesel demo`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from genesel.utils.arrays import FloatArray

_CLASSES = np.array(["healthy", "bacterial", "viral"])
_GENE_COUNT = 4_000
_MARKERS_PER_CLASS = 6
_MODULE_COUNT = 12
_GENE_FAMILIES = ("ZNF", "TMEM", "CCDC", "RNF", "USP", "WDR", "LRRC", "TRIM", "RAB", "GPR")
_FAILED_LIBRARY_DEPTH = 1e-3


class SimulatedCohort(NamedTuple):
    counts: pd.DataFrame
    """A row per gene: `gene_id`, `gene_name` and a column per sample."""
    sheet: pd.DataFrame


def simulate_cohorts(seed: int = 0) -> tuple[SimulatedCohort, SimulatedCohort]:
    """Return a training cohort, and a smaller one from a later sequencing run.

    Counts are negative binomial, with co-expressed modules and unequal depth. A class has a few
    strong markers and many weak ones. In the training cohort, the batch follows the class and
    shifts a tenth of the genes. The last library of the second cohort has failed.
    """
    rng = np.random.default_rng(seed)
    names = [f"{family}{number}" for family in _GENE_FAMILIES for number in range(1, 700)]
    genes = pd.DataFrame(
        {
            "gene_id": [f"SIMG{j + 1:05}" for j in range(_GENE_COUNT)],
            "gene_name": rng.choice(names, _GENE_COUNT, replace=False),
        }
    )

    def draw_effects(row_count: int, fraction: float, deviation: float) -> FloatArray:
        shape = (row_count, _GENE_COUNT)
        return rng.normal(0, deviation, shape) * (rng.random(shape) < fraction)

    log_means = rng.normal(6, 2.5, _GENE_COUNT).clip(max=14)
    dispersions = rng.uniform(0.03, 0.15, _GENE_COUNT) + 2**-log_means
    loadings, batch_effects = draw_effects(_MODULE_COUNT, 0.08, 0.4), draw_effects(3, 0.1, 0.5)
    class_effects = draw_effects(len(_CLASSES), 0.1, 0.12)
    for effects in class_effects[1:]:
        markers = rng.choice(np.flatnonzero(log_means > 6), _MARKERS_PER_CLASS, replace=False)
        signs = rng.choice([1, 1, -1], _MARKERS_PER_CLASS)
        effects[markers] = signs * rng.uniform(0.7, 1.1, _MARKERS_PER_CLASS)

    def simulate_cohort(prefix: str, class_size: int, *, is_external: bool) -> SimulatedCohort:
        y = rng.permutation(np.repeat(np.arange(len(_CLASSES)), class_size))
        batches = (rng.random(len(y)) < np.where(y > 0, 0.7, 0.3)).astype(int)
        log_depths = rng.normal(0, 0.5, (len(y), 1))
        if is_external:
            batches[:], log_depths[-1] = 2, np.log2(_FAILED_LIBRARY_DEPTH)
        severities = rng.uniform(0.7, 1.3, (len(y), 1))
        log_values = log_means + log_depths + severities * class_effects[y] + batch_effects[batches]
        log_values += rng.normal(size=(len(y), _MODULE_COUNT)) @ loadings
        counts = rng.poisson(rng.gamma(1 / dispersions, dispersions * 2**log_values))
        samples = [f"{prefix}{i + 1:03}" for i in range(len(y))]
        sheet = {
            "sample": samples,
            "diagnosis": _CLASSES[y],
            "batch": [f"run {code + 1}" for code in batches],
            "age": rng.integers(18, 75, len(y)) + 6 * (y == 1),
            "sex": rng.choice(["female", "male"], len(y)),
        }
        table = pd.concat([genes, pd.DataFrame(counts.T, columns=samples)], axis=1)
        return SimulatedCohort(table, pd.DataFrame(sheet))

    return simulate_cohort("P", 50, is_external=False), simulate_cohort("N", 15, is_external=True)
