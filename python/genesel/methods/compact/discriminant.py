"""The classifier of `compact`: regularised linear discriminant analysis with equal priors."""

import numpy as np
from scipy.linalg.lapack import dposv

from genesel._core import PRIOR_DEGREES_OF_FREEDOM
from genesel.methods.compact.search_input import Nuisance
from genesel.utils.arrays import BoolArray, FloatArray, IntArray

# Keeps the weights of collinear clinical terms finite.
_CLINICAL_RIDGE = 1e-3


class Discriminant:
    """Class statistics of an ordered list of genes, which give a classifier for any prefix.

    The pooled covariance weights a class by the square root of its degrees of freedom, so that a
    large class does not dominate it. Selection bias grows with a gene's rank after the first
    `n_included`, and so does its shrinkage. The first `n_clinical` columns are not shrunk.
    `nuisance`, in units of each column's standard deviation, is added to the covariance.
    """

    def __init__(
        self,
        values: FloatArray,
        y: IntArray,
        n_included: int,
        n_clinical: int = 0,
        nuisance: Nuisance | None = None,
    ) -> None:
        n_samples, n_genes = values.shape
        standard_deviations = values.std(axis=0)
        self.scales = 1 / np.where(standard_deviations > 1e-6, standard_deviations, np.inf)
        class_sizes = np.bincount(y)
        n_classes = len(class_sizes)
        means = (y == np.arange(n_classes)[:, None]) @ values / class_sizes[:, None]
        self.origin = means.mean(axis=0)
        self.means = (means - self.origin) * self.scales

        class_weights = np.sqrt(class_sizes - 1)
        sample_weights = 1 / np.maximum(class_weights * class_weights.sum(), 1)[y]
        residuals = (values - means[y]) * self.scales * np.sqrt(sample_weights)[:, None]
        self.variances = np.einsum("ig,ig->g", residuals, residuals)
        self.shrinkage_intensity = PRIOR_DEGREES_OF_FREEDOM / (
            PRIOR_DEGREES_OF_FREEDOM + n_samples - n_classes
        )
        rank_penalty = np.maximum(np.arange(n_genes) - n_included, 0) / (10 + 2 * n_classes)
        self.gene_shrinkage = self.shrinkage_intensity * (1 + rank_penalty)
        self.n_clinical = n_clinical
        self.gene_shrinkage[:n_clinical] = _CLINICAL_RIDGE
        factor = residuals
        factor[:, n_clinical:] *= np.sqrt(1 - self.shrinkage_intensity)
        self.nuisance_variances = np.zeros(n_genes)
        if nuisance is not None:
            self.nuisance_variances = nuisance.variances
            factor = np.vstack([factor, nuisance.factor])
        self.covariance_factor = factor
        self.covariance = factor.T @ factor if n_genes <= max(n_samples, 256) else None

    def solve_coefficients(
        self, n_genes: int, gene_weight: float = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        """Return uncalibrated weights (classes x the first `n_genes` genes) and intercepts.

        `gene_weight` multiplies the class differences of all but the clinical columns.
        """
        variances, means = self.variances[:n_genes], self.means[:, :n_genes]
        n_genes = len(variances)
        if gene_weight != 1:
            means = means * np.where(np.arange(n_genes) < self.n_clinical, 1, gene_weight)
        ridge = self.gene_shrinkage[:n_genes] * (
            variances / 2 + (variances.sum() / (2 * n_genes) + 1e-3)
        )
        ridge += self.nuisance_variances[:n_genes]
        if self.covariance is not None:
            covariance = self.covariance[:n_genes, :n_genes].copy()
            covariance.ravel()[:: n_genes + 1] += ridge
            # The ridge makes it positive definite. `scipy.linalg.solve` has far more overhead.
            weights = dposv(covariance.T, means.T, lower=True, overwrite_a=True)[1].T
        else:
            # The Woodbury identity, for a fixed panel with many more genes than samples.
            factor = self.covariance_factor[:, :n_genes]
            kernel = np.eye(len(factor)) + factor / ridge @ factor.T
            correction = np.linalg.solve(kernel, factor @ (means / ridge).T).T @ factor
            weights = (means - correction) / ridge
        intercepts = -0.5 * np.vecdot(weights, means)
        weights = weights * self.scales[:n_genes]
        return weights, intercepts - weights @ self.origin[:n_genes]

    def compute_class_gene_mask(self, n_genes: int) -> BoolArray:
        """Mark the class means whose deviation from the median is at least 70% of the largest."""
        means = self.means[:, :n_genes]
        deviations = np.abs(means - np.median(means, axis=0))
        mask = deviations >= 0.7 * deviations.max(axis=0)
        # A class without a gene gets the one in which its deviation is largest.
        mask[np.arange(len(means)), deviations.argmax(axis=1)] |= ~mask.any(axis=1)
        return mask
