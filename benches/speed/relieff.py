"""`ReliefF.fit` against fast-select, after its JIT compilation."""

import fast_select
import numpy as np

from genesel import ReliefF
from speed.table import format_input, make_row, print_speed_table
from support.datasets import SHAPES, load_dataset, make_dataset
from support.timing import measure_times


def compare_scores(name, X, y):
    # The peer is fastest on C-ordered float32. discrete_limit=0 treats every gene as continuous.
    X = np.ascontiguousarray(X, np.float32)
    peer = fast_select.ReliefF(50, discrete_limit=0, n_neighbors=5, backend="cpu", n_jobs=1)
    model = ReliefF(5, n_genes=50, n_jobs=1)
    for estimator in (peer, model):
        estimator.fit(X[:, :500], y)
    repeats = 3 if X.size > 5e6 else 15
    peer_times, _ = measure_times(lambda: peer.fit(X, y), repeats)
    times, _ = measure_times(lambda: model.fit(X, y), repeats)
    # Float32 rounding may swap two almost equidistant neighbours, which moves a score this far.
    tolerance = 1 / (5 * len(y))
    np.testing.assert_allclose(model.scores_, peer.feature_importances_, rtol=0, atol=tolerance)
    yield make_row(format_input(name, X), "fast-select", peer_times, times)


if __name__ == "__main__":
    cases = [
        (name, *load_dataset(name)) for name in (*SHAPES, "leukemia", "tumors_11", "platelets")
    ]
    cases.append(("synthetic", *make_dataset(600, 3_000, 2, seed=1)))
    print_speed_table("ReliefF", compare_scores, cases)
