"""Estimating a panel's class statistics on a new platform, from few or no labels."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

from genesel.model.class_statistics import ClassStatistics
from genesel.utils.arrays import FloatArray, IntArray, split_into_blocks

# Relative to training, class effects are expected to shrink and noise to grow.
_PRIOR_EFFECT_SIZE, _PRIOR_SPREAD = 0.7, 1.3
_EFFECT_SIZES = _PRIOR_EFFECT_SIZE * 2 ** np.linspace(-1, 1, 5)
_SPREADS = _PRIOR_SPREAD ** np.arange(-1.0, 4)
_PLATFORM_VARIANCE = 100.0
_FLAT_PRIOR_WEIGHT = 0.2
# The weight of training in samples, and the limit for that of all unlabelled samples together.
_MEAN_PRIOR_COUNT, _COVARIANCE_PRIOR_COUNT, _MAX_UNLABELLED_WEIGHT = 10, 50, 30


def adapt_statistics(
    statistics: ClassStatistics, values: FloatArray, y: IntArray, *, ignores_offsets: bool
) -> ClassStatistics:
    """Return the statistics of the platform of `values`. `y` is -1 for a sample without a label.

    The centred samples are a mixture of the training classes with unknown proportions, effect size
    and spread. Averaging over a grid of those, unlike EM, does not divide a cohort of one class.
    """
    n_samples, (n_classes, n_genes) = len(values), statistics.means.shape
    unit = np.sqrt(np.median(statistics.covariance.diagonal()))
    level, cohort_mean = statistics.level / unit, values.mean(axis=0) / unit
    effects, centred = statistics.means / unit - level, values / unit - cohort_mean
    covariance = statistics.covariance / unit**2 + _PLATFORM_VARIANCE * ignores_offsets

    # The spread off the discriminant axes does not depend on the class proportions.
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    n_axes = min(n_classes - 1, n_genes)
    axes = whitening @ np.linalg.svd(effects @ whitening, full_matrices=False)[2][:n_axes].T
    remainder = ((centred @ whitening) ** 2).sum() - ((centred @ axes) ** 2).sum()
    degrees_of_freedom = (n_samples - 1) * (n_genes - n_axes)
    is_estimable = degrees_of_freedom >= 5 and remainder > 1e-12
    scale = np.sqrt(remainder / degrees_of_freedom) if is_estimable else 1.0

    # Grid arrays have the axes spread, effect size, proportions and, if any, class.
    proportions = _list_proportions(n_classes)
    shifts = _EFFECT_SIZES[:, None, None] * (proportions @ effects)
    log_posterior = _compute_log_prior(statistics, cohort_mean - level - shifts)
    centres = _EFFECT_SIZES[:, None, None, None] * (effects @ axes) - (shifts @ axes)[:, :, None]
    spreads, positions = _SPREADS[:, None, None, None], centred @ axes / scale

    def compute_log_joint(rows: IntArray) -> FloatArray:
        squares = (centres**2).sum(axis=-1) - 2 * np.tensordot(positions[rows], centres, (1, 3))
        squares += (positions[rows] ** 2).sum(axis=1)[:, None, None, None]
        log_joint = np.log(proportions + 1e-30) - squares[:, None] / (2 * spreads**2)
        is_excluded = (y[rows, None] >= 0) & (y[rows, None] != np.arange(n_classes))
        return log_joint - n_axes * np.log(spreads) - 1e9 * is_excluded[:, None, None, None]

    blocks = split_into_blocks(np.arange(n_samples), log_posterior.size * n_classes)
    weights = np.where(y >= 0, 1, min(1, _MAX_UNLABELLED_WEIGHT / max(int((y < 0).sum()), 1)))
    for rows in blocks:
        log_posterior += np.tensordot(weights[rows], logsumexp(compute_log_joint(rows), axis=-1), 1)
    posterior = softmax(log_posterior)
    memberships = np.vstack(
        [
            np.einsum("sep,isepk->ik", posterior, softmax(compute_log_joint(rows), axis=-1))
            for rows in blocks
        ]
    )

    effect_size = posterior.sum(axis=(0, 2)) @ _EFFECT_SIZES
    shift = np.einsum("sep,epg->g", posterior, shifts)
    if (y >= 0).all():
        shift = effect_size * memberships.mean(axis=0) @ effects
    counts, sums = memberships.sum(axis=0)[:, None], memberships.T @ centred
    prior_means = scale * (effect_size * effects - shift)
    means = (_MEAN_PRIOR_COUNT * prior_means + sums) / (_MEAN_PRIOR_COUNT + counts)
    scatter = centred.T @ centred - sums.T @ means - means.T @ sums + means.T @ (counts * means)
    prior_scatter = _COVARIANCE_PRIOR_COUNT * scale**2 * statistics.covariance / unit**2
    covariance = (prior_scatter + scatter) / (_COVARIANCE_PRIOR_COUNT + n_samples)
    return ClassStatistics((means + cohort_mean) * unit, covariance * unit**2, n_samples)


def compute_discriminant(statistics: ClassStatistics, *, ignores_offsets: bool) -> FloatArray:
    """Return classes x genes weights. With `ignores_offsets`, each class's weights sum to 0."""
    effects = statistics.means - statistics.level
    targets = np.vstack([effects, np.ones(effects.shape[1])])
    *weights, offset_weights = np.linalg.solve(statistics.covariance, targets.T).T
    if not ignores_offsets:
        return np.array(weights)
    return weights - np.outer(np.sum(weights, axis=1), offset_weights / offset_weights.sum())


def _compute_log_prior(statistics: ClassStatistics, misfits: FloatArray) -> FloatArray:
    """Favour the proportions that explain the cohort's mean, up to an offset and a scale.

    The misfit has Student's t density. Since a platform can also shift genes along the class
    effects, the prior is mixed with a flat one, which clear clusters then override.
    """
    basis = statistics.compute_platform_basis()
    n_genes = basis.shape[1]
    precision = np.linalg.inv(np.eye(n_genes) + _PLATFORM_VARIANCE * basis.T @ basis)
    density = softmax(-(n_genes + 2) / 2 * np.log1p((misfits @ precision * misfits).sum(axis=2)))
    log_prior = np.log((1 - _FLAT_PRIOR_WEIGHT) * density + _FLAT_PRIOR_WEIGHT / density.size)
    log_prior -= 0.5 * (np.log(_EFFECT_SIZES / _PRIOR_EFFECT_SIZE) / 0.5)[:, None] ** 2
    return log_prior - 0.5 * (np.log(_SPREADS / _PRIOR_SPREAD) / 0.3)[:, None, None] ** 2


def _list_proportions(n_classes: int) -> FloatArray:
    """Return a lattice on the simplex, or for many classes its vertices and random points."""
    if n_classes > 4:
        draws = np.random.default_rng(0).dirichlet(np.ones(n_classes), 100)
        return np.vstack([draws, np.eye(n_classes), np.full(n_classes, 1 / n_classes)])
    n_steps = 10 if n_classes == 2 else 6
    counts = itertools.product(range(n_steps + 1), repeat=n_classes)
    return np.array([point for point in counts if sum(point) == n_steps]) / n_steps
