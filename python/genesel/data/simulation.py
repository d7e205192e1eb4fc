"""The simulated cohorts of the EPSVM paper."""

from typing import Any

import numpy as np

from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.validation import check_count, check_size

SAMPLES_PER_CLASS = 30
MARKERS_PER_CLASS = 20


def simulate(n_classes: int = 3, random_state: Any = 0) -> tuple[FloatArray, IntArray]:
    """Return `(X, y)` with 30 samples and 40 genes for each class.

    Class `k` is raised by 2 in genes `20k` to `20k + 19`, which have unit variance. The second
    half of the genes repeats the first. Every value then gets noise of standard deviation 2.
    """
    n_classes = check_count("n_classes", n_classes, minimum=2)
    check_size(n_classes * SAMPLES_PER_CLASS, 2 * n_classes * MARKERS_PER_CLASS, "The simulation")
    rng = np.random.default_rng(random_state)
    y = np.repeat(np.arange(n_classes), SAMPLES_PER_CLASS)
    signal = rng.normal(2.0 * (y[:, None] == np.repeat(np.arange(n_classes), MARKERS_PER_CLASS)))
    return rng.normal(np.tile(signal, 2), 2.0), y
