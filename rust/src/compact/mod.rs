//! The gene order of the `compact` method: a nested sequence of panels in one pass.
//!
//! `screen` selects a pool of candidate genes, `model` estimates their class means and within-class
//! covariance, and `greedy` repeatedly adds the gene that best separates the classes.

mod classes;
mod covariance;
mod greedy;
mod model;
mod screen;
pub mod survival;

use ndarray::ArrayView2;

use crate::matrix::check_length;
use crate::{Matrix, Result, Runtime, ensure};
use classes::ClassRows;
pub use model::{PRIOR_DEGREES_OF_FREEDOM, Saturation};

const MIN_POOL_SIZE: usize = 1024;

/// Genes in selection order, and the saturation function of each.
pub struct GeneSequence {
    pub genes: Vec<usize>,
    pub saturations: Vec<Saturation>,
}

/// Variation expected in new samples but absent from `x`, such as batch and platform offsets.
///
/// `diag(variances) + factorᵀ·factor` is added to the within-class covariance.
#[derive(Clone, Copy)]
pub struct Nuisance<'a> {
    pub variances: &'a [f32],
    /// Any number of rows × genes.
    pub factor: ArrayView2<'a, f32>,
}

#[derive(Clone, Copy, Default)]
pub struct SearchOptions<'a> {
    /// The first genes of every sequence.
    pub include: &'a [usize],
    pub n_genes: usize,
    /// Marks the genes that are never saturated.
    pub is_linear: Option<&'a [bool]>,
    pub nuisance: Option<Nuisance<'a>>,
}

/// For each of `row_sets`, up to `options.n_genes` genes of the z-scored `x`.
pub fn select_sequences(
    x: Matrix,
    y: &[usize],
    row_sets: &[Vec<usize>],
    options: SearchOptions,
    runtime: &Runtime,
) -> Result<Vec<GeneSequence>> {
    let SearchOptions { include, n_genes, is_linear, nuisance } = options;
    x.check_length("y", y)?;
    x.check_cols(include)?;
    is_linear.map_or(Ok(()), |mask| check_length("is_linear", mask, x.n_cols()))?;
    if let Some(Nuisance { variances, factor }) = nuisance {
        check_length("variances", variances, x.n_cols())?;
        ensure!(factor.ncols() == x.n_cols(), "factor must have {} columns", x.n_cols());
    }
    let class_sets =
        runtime.map(row_sets, |rows| x.check_rows(rows).and_then(|()| ClassRows::new(y, rows)))?;
    if include.len() >= n_genes {
        return runtime.map(&class_sets, |classes| {
            let (_, saturations) = model::saturate_genes(x, include, is_linear, classes, runtime)?;
            Ok(GeneSequence { genes: include.to_vec(), saturations })
        });
    }
    let pool_size = MIN_POOL_SIZE.max(n_genes.saturating_mul(2));
    let variances = nuisance.map(|nuisance| nuisance.variances);
    let candidate_sets = screen::select_candidates(x, &class_sets, variances, pool_size, runtime)?;
    runtime.map(class_sets.into_iter().zip(candidate_sets), |(classes, candidates)| {
        let pool = screen::build_pool(x, include, &candidates);
        let (values, saturations) = model::saturate_genes(x, &pool, is_linear, &classes, runtime)?;
        let mut model = model::fit_model(values, &classes, runtime)?;
        if let Some(nuisance) = nuisance {
            model.add_nuisance(nuisance, &pool);
        }
        let order = greedy::order_genes(model, &classes, include.len(), n_genes, runtime)?;
        let (genes, saturations) = order.into_iter().map(|g| (pool[g], saturations[g])).unzip();
        Ok(GeneSequence { genes, saturations })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three classes of four samples. Each gene is its class means, plus small noise.
    fn select_genes(means: &[[f32; 3]], options: SearchOptions) -> Result<Vec<usize>> {
        let y: Vec<usize> = (0..12).map(|i| i % 3).collect();
        let value = |j: usize, i: usize| means[j][i % 3] + 0.3 * ((i * (i + j + 1)) as f32).sin();
        let values: Vec<f32> = (0..12 * means.len()).map(|k| value(k / 12, k % 12)).collect();
        let x = Matrix::new(&values, 12, means.len())?;
        let options = SearchOptions { n_genes: 2, ..options };
        let results = select_sequences(x, &y, &[(0..12).collect()], options, &Runtime::serial())?;
        Ok(results[0].genes.clone())
    }

    fn build_options(include: &[usize]) -> SearchOptions<'_> {
        SearchOptions { include, ..SearchOptions::default() }
    }

    const MEANS: [[f32; 3]; 4] =
        [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [3.0, 0.0, 0.0], [0.0, 0.7, -0.7]];

    #[test]
    fn greedy_order_prioritises_unseparated_class_pairs() {
        assert_eq!(select_genes(&MEANS, build_options(&[2])).unwrap(), [2, 3]);
    }

    #[test]
    fn included_genes_are_first_even_if_uninformative() {
        assert_eq!(select_genes(&MEANS, build_options(&[0])).unwrap()[0], 0);
        assert_eq!(select_genes(&MEANS, build_options(&[2, 0, 1])).unwrap(), [2, 0, 1]);
        assert!(select_genes(&MEANS, build_options(&[4])).is_err());
    }

    #[test]
    fn gene_with_large_nuisance_variance_is_skipped() {
        let select_first = |variances: &[f32], factor: [[f32; 3]; 1]| {
            let nuisance = Some(Nuisance { variances, factor: ndarray::aview2(&factor) });
            select_genes(&MEANS[..3], SearchOptions { nuisance, ..build_options(&[]) }).unwrap()[0]
        };
        assert_eq!(select_first(&[0.0, 0.0, 9.0], [[0.0; 3]]), 1);
        assert_eq!(select_first(&[0.0, 9.0, 0.0], [[0.0; 3]]), 2);
        assert_eq!(select_first(&[0.0; 3], [[0.0, 3.0, 0.0]]), 2);
    }

    #[test]
    fn non_finite_genes_are_ranked_after_finite_genes() {
        let genes =
            select_genes(&[[f32::NAN; 3], [f32::INFINITY, 0.0, 1.0], MEANS[1]], build_options(&[]))
                .unwrap();
        assert_eq!(genes[0], 2);
    }
}
