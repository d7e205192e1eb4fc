import pickle

import numpy as np
import pytest

from genesel import GenePanel, InputError
from support.datasets import make_marker_dataset


def test_fit_is_invariant_to_array_layout():
    X, y = make_marker_dataset()
    values = X.to_numpy().astype(np.float32).astype(np.float64)
    read_only = values.copy()
    read_only.flags.writeable = False
    strided = np.repeat(values, 2, axis=1)[:, ::2]
    expected = GenePanel().fit(values, y).predict_proba(values)
    for array in (read_only, strided, np.asfortranarray(values), values.astype(np.float32)):
        model = pickle.loads(pickle.dumps(GenePanel().fit(array, y)))
        np.testing.assert_allclose(model.predict_proba(array), expected)


def test_labels_pair_with_samples_by_name():
    X, y = make_marker_dataset()
    assert GenePanel(n_genes=1).fit(X, y.sample(frac=1, random_state=0)).genes_ == ["g1"]
    with pytest.raises(InputError, match="does not match the samples"):
        GenePanel().fit(X, y.rename(str.upper))


def test_permuted_default_index_raises_input_error():
    X, y = (part.reset_index(drop=True) for part in make_marker_dataset())
    with pytest.raises(InputError, match="by position"):
        GenePanel().fit(X, y.sample(frac=1, random_state=0))


def test_size_limits_raise_input_error():
    with pytest.raises(InputError, match="20,001 samples"):
        GenePanel().fit(np.zeros((20_001, 1)), np.arange(20_001) % 2)
    with pytest.raises(InputError, match="201 classes"):
        GenePanel().fit(np.eye(603), np.arange(603) % 201)
