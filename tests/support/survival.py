"""Synthetic survival inputs."""

import numpy as np
import pandas as pd


def make_survival_dataset(n_samples=120, effect=1.2, seed=0, n_genes=40):
    """Genes g0 to g4 measure a factor whose log hazard ratio is `effect`; the rest are noise."""
    rng = np.random.default_rng(seed)
    factor, values = rng.normal(size=n_samples), rng.normal(size=(n_samples, n_genes))
    values[:, :5] += 1.5 * factor[:, None]
    samples = [f"s{seed}_{i}" for i in range(n_samples)]
    X = pd.DataFrame(values + 8, samples, [f"g{j}" for j in range(n_genes)])
    return X, draw_outcome(pd.Series(effect * factor, samples), rng)


def draw_outcome(log_hazards, rng):
    """Return exponential times, rounded so that they have ties and zeros."""
    times, limits = rng.exponential(np.exp(-log_hazards)), rng.exponential(2, len(log_hazards))
    columns = {"time": np.minimum(times, limits).round(2), "event": times <= limits}
    return pd.DataFrame(columns, log_hazards.index)
