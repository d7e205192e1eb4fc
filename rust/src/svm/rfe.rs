//! Recursive feature elimination with one-against-all linear SVMs (Guyon et al., 2002).
//!
//! Removing the gene of minimum weight changes the SVMs only slightly. Each is therefore
//! warm-started, and the kernel is downdated instead of recomputed.

use pulp::Simd;

use super::kernel::{Kernel, add_squared_differences};
use super::pairwise::{PaddedGenes, PairwiseMatrix, compute_distances};
use super::smo::Smo;
use super::weights::GeneWeights;
use crate::simd::{axpy, get_arch};
use crate::{Matrix, Result, Runtime, ensure};

/// From this gene count, updating all kernel rows at once is faster than lazy row updates.
const MIN_GENES_FOR_BATCH_UPDATE: usize = 32;

/// Each step removes the maximum of `genes_per_step`, `fraction_per_step·n_remaining` and 1 genes.
#[derive(Clone, Copy)]
pub struct RfeSettings {
    pub c: f64,
    pub genes_per_step: usize,
    pub fraction_per_step: f64,
    /// A step removes at least half of the remaining genes, if that leaves this many, or else the
    /// genes in excess of it.
    pub halving_limit: usize,
}

impl RfeSettings {
    fn compute_step_size(&self, n_remaining: usize) -> usize {
        let fraction_count = (self.fraction_per_step * n_remaining as f64) as usize;
        let halving_count =
            n_remaining.div_ceil(2).min(n_remaining.saturating_sub(self.halving_limit));
        self.genes_per_step.max(fraction_count).max(halving_count).min(n_remaining)
    }
}

/// Returns all columns in reverse elimination order, and whether every fit converged.
///
/// Each SVM has one label per sample: +1, −1, or 0 to exclude the sample. The columns `include` are
/// never eliminated, and come first in the result.
#[pulp::with_simd(rank_by_rfe = get_arch())]
#[inline(always)]
pub fn rank_by_rfe_simd<S: Simd>(
    simd: S,
    x: Matrix<'_>,
    labels: &[Vec<f32>],
    include: &[usize],
    settings: RfeSettings,
    runtime: &Runtime<'_>,
) -> Result<(Vec<usize>, bool)> {
    labels.iter().try_for_each(|labels| x.check_length("labels", labels))?;
    ensure!(!labels.is_empty(), "labels is empty");
    ensure!(settings.c > 0.0, "C must be positive, not {}", settings.c);
    x.check_cols(include)?;
    let mut svms: Vec<_> = labels.iter().map(|labels| Smo::new(labels)).collect();
    let mut weights = GeneWeights::new(simd, x, labels.len(), include);
    let mut kernel = LinearKernel::new(x, &[], runtime)?;
    let (mut order, mut converged, mut rebuild_at) = (Vec::new(), true, usize::MAX);
    let n_candidates = weights.list_remaining_genes().len();

    while order.len() < n_candidates {
        let n_remaining = n_candidates - order.len();
        if n_remaining <= rebuild_at {
            // Downdating leaves rounding errors proportional to the initial distances.
            let cols = [&weights.list_remaining_genes(), include].concat();
            drop(kernel);
            kernel = LinearKernel::new(x, &cols, runtime)?;
            svms.iter_mut().for_each(Smo::invalidate_scores);
            rebuild_at = n_remaining / 2;
        }
        runtime.check_cancelled()?;
        for svm in &mut svms {
            // The kernel stores squared distances, `2·D`, which halves the multipliers.
            converged &= svm.solve(&mut kernel, 0.5 * settings.c, runtime)?;
        }
        weights.update_multipliers(&svms);

        let first = order.len();
        match settings.compute_step_size(n_remaining) {
            0 | 1 => order.push(weights.pop_min_weight_gene(simd)),
            count => order.extend(weights.pop_min_weight_genes(simd, count)),
        }
        if n_candidates - order.len() <= rebuild_at {
            continue;
        }
        for &gene in &order[first..] {
            for (k, svm) in svms.iter_mut().enumerate() {
                svm.shift_scores(-2.0 * weights.compute_coefficient(simd, gene, k), x.col(gene));
            }
        }
        kernel.remove_genes(x, &order[first..], runtime)?;
    }
    order.extend(include.iter().rev());
    order.reverse();
    Ok((order, converged))
}

/// Squared distances. Removed genes are subtracted from a row lazily, in `prepare_row`.
struct LinearKernel<'a> {
    genes: PaddedGenes<'a>,
    distances: PairwiseMatrix,
    removed: Vec<usize>,
    /// For each row, the number of genes of `removed` that have been subtracted.
    n_subtracted: Vec<usize>,
}

impl<'a> LinearKernel<'a> {
    fn new(x: Matrix<'a>, cols: &[usize], runtime: &Runtime) -> Result<Self> {
        let rows: Vec<_> = (0..x.n_rows()).collect();
        let distances = compute_distances(x, &rows, cols, runtime)?;
        let (genes, n_subtracted) = (PaddedGenes::new(x), vec![0; rows.len()]);
        Ok(Self { genes, distances, removed: Vec::new(), n_subtracted })
    }

    fn remove_genes(&mut self, x: Matrix, genes: &[usize], runtime: &Runtime) -> Result<()> {
        if genes.len() < MIN_GENES_FOR_BATCH_UPDATE {
            self.removed.extend(genes);
        } else {
            let change = LinearKernel::new(x, genes, runtime)?.distances;
            (0..x.n_rows()).for_each(|i| axpy(self.distances.row_mut(i), -1.0, change.row(i)));
        }
        Ok(())
    }
}

impl Kernel for LinearKernel<'_> {
    #[inline(always)]
    fn prepare_row<S: Simd>(&mut self, simd: S, i: usize) {
        for &gene in &self.removed[self.n_subtracted[i]..] {
            add_squared_differences(simd, self.distances.row_mut(i), self.genes.get(gene), i, -1.0);
        }
        self.n_subtracted[i] = self.removed.len();
    }

    #[inline(always)]
    fn row(&self, i: usize) -> &[f32] {
        self.distances.row(i)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank_genes(include: &[usize], genes_per_step: usize) -> Vec<usize> {
        // Three multiples of the label, and a gene that is orthogonal to it.
        let labels = vec![1.0, 1.0, -1.0, -1.0];
        let mut values: Vec<f32> =
            [1.0, 3.0, 2.0].iter().flat_map(|s| labels.iter().map(move |y| s * y)).collect();
        values.extend([1.0, -1.0, 1.0, -1.0]);
        let x = Matrix::new(&values, 4, 4).unwrap();
        let settings =
            RfeSettings { c: 1.0, genes_per_step, fraction_per_step: 0.0, halving_limit: 4 };
        let (order, converged) =
            rank_by_rfe(x, &[labels], include, settings, &Runtime::serial()).unwrap();
        assert!(converged);
        order
    }

    #[test]
    fn genes_are_ranked_by_descending_weight() {
        assert_eq!(rank_genes(&[], 1), [1, 2, 0, 3]);
        assert_eq!(rank_genes(&[], 3), [1, 2, 0, 3]);
    }

    #[test]
    fn step_size_halves_down_to_the_limit() {
        let settings =
            RfeSettings { c: 1.0, genes_per_step: 1, fraction_per_step: 0.1, halving_limit: 100 };
        assert_eq!([401, 150, 100, 9].map(|n| settings.compute_step_size(n)), [201, 50, 10, 1]);
    }

    #[test]
    fn included_genes_are_ranked_first() {
        assert_eq!(rank_genes(&[3], 1), [3, 1, 2, 0]);
    }
}
