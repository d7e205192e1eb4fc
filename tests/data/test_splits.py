import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from genesel.data.splits import assign_folds, iterate_splits


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=2), st.integers(2, 7))
def test_folds_divide_no_group_and_train_on_every_class(samples, n_folds):
    labels, groups = np.array(samples).T
    y = np.unique(labels, return_inverse=True)[1]
    for train, test in iterate_splits(assign_folds(y, groups, n_folds, seed=0)):
        assert test.size
        assert set(y[train]) == set(y)
        assert not set(groups[train]) & set(groups[test])


def test_folds_are_stratified():
    y = np.repeat([0, 1, 2], [23, 11, 4])
    table = pd.crosstab(assign_folds(y, None, 5, seed=1), y)
    assert (table.max() - table.min()).max() == 1
    assert np.ptp(table.sum(axis=1)) == 1
