import numpy as np
import pandas as pd
import pytest

import genesel


def test_block_means_and_noise_match_the_paper():
    X, y = genesel.simulate(4, random_state=0)
    block_means = pd.DataFrame(X).groupby(y).mean().to_numpy().reshape(4, 8, 20).mean(axis=2)
    np.testing.assert_allclose(block_means, 2 * np.tile(np.eye(4), 2), atol=0.3)
    assert (X[:, :80] - X[:, 80:]).var() == pytest.approx(8, rel=0.05)
