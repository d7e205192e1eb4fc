import numpy as np

import genesel
from genesel import GenePanel
from genesel.data.scale import detect_scale
from support.datasets import make_count_dataset, make_marker_dataset


def test_scale_is_detected_from_values():
    reads = make_count_dataset()[0].to_numpy()
    cycles = 35 - np.log2(reads + 1)
    cycles[0, 0] = np.inf
    cases = [
        (reads, "counts"),
        (reads.clip(min=20), "linear"),
        (reads - 30, "linear"),
        (reads * 1.01, "linear"),
        (reads * np.where(np.arange(300) % 3, 1, 0.93), "counts"),
        (np.log2(reads + 1), "log"),
        (reads / reads.max(), "log"),
        (np.exp(make_marker_dataset()[0].to_numpy()), "linear"),
        (cycles, "ct"),
    ]
    assert [detect_scale(values) for values, _ in cases] == [scale for _, scale in cases]


def test_format_scale_is_ignored_after_a_transformation(tmp_path):
    X, y = make_marker_dataset()
    (28 - X).astype(object).mask(X < -2, "Undetermined").T.to_csv(tmp_path / "ct.csv")
    cycles = genesel.read_expression(tmp_path / "ct.csv").replace(np.inf, 35)
    for values, scale in ((cycles, "ct"), (40 - cycles, "log")):
        model = GenePanel(n_genes=1).fit(values, y)
        assert (model.scale_, model.table_.loc[0, "direction"]) == (scale, "higher in B")
    reads = make_count_dataset()[0]
    reads.attrs.update(scale="counts")
    assert GenePanel().fit(np.log2(reads + 1), make_count_dataset()[1]).scale_ == "log"
