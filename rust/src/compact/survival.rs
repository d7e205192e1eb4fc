//! The gene order for a survival outcome: `compact` with one contrast, the martingale residuals.

pub mod concordance;
pub mod cox;
pub mod follow_up;

use ndarray::Array2;
use pulp::Simd;

use super::classes::ClassRows;
use super::model::{ClassModel, PRIOR_DEGREES_OF_FREEDOM};
use super::{MIN_POOL_SIZE, greedy, screen};
use crate::linalg::{Columns, from_fn, zeros};
use crate::matrix::check_length;
use crate::simd::{axpy, dot_f32, get_arch};
use crate::{Matrix, Result, Runtime, vectorised};

/// The weight of the smoothed effects decreases from 1 to 0 at this event count.
const SMOOTHING_EVENT_LIMIT: f32 = 1000.0;
const MAX_SOLVER_ITERATIONS: usize = 100;

/// The training rows of one search. `residuals` and `batches` have an entry for each of `rows`.
pub struct ResidualSet {
    pub rows: Vec<usize>,
    /// The martingale residuals of the Cox model on the clinical terms, stratified by batch.
    pub residuals: Vec<f32>,
    pub batches: Vec<usize>,
    pub n_events: usize,
}

#[pulp::with_simd(dot = get_arch())]
#[inline(always)]
fn dot_simd<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    dot_f32(simd, a, b)
}

/// Scales `values` to a mean square of 1, or sets them to 0 if they are negligible.
#[inline(always)]
fn rescale(values: &mut [f32]) {
    let deviation = (dot(values, values) / values.len() as f32).sqrt();
    if deviation > 1e-4 {
        values.iter_mut().for_each(|value| *value *= deviation.recip());
    } else {
        values.fill(0.0);
    }
}

/// The span of the batch indicators and the clinical terms.
struct NuisanceSpace<'a> {
    batches: &'a [usize],
    batch_sizes: Vec<f32>,
    /// Orthogonal columns with a mean square of 1 or 0.
    basis: Vec<Vec<f32>>,
}

impl<'a> NuisanceSpace<'a> {
    fn new(x: Matrix, clinical: &[usize], set: &'a ResidualSet) -> Self {
        let mut batch_sizes = vec![0.0; set.batches.iter().max().map_or(0, |code| code + 1)];
        set.batches.iter().for_each(|&batch| batch_sizes[batch] += 1.0);
        let mut space = Self { batches: &set.batches, batch_sizes, basis: Vec::new() };
        for &term in clinical {
            let mut column: Vec<f32> = set.rows.iter().map(|&i| x.col(term)[i]).collect();
            space.project_out(&mut column);
            space.basis.push(column);
        }
        space
    }

    /// Replaces `values` by their rescaled component orthogonal to the space.
    #[inline(always)]
    fn project_out(&self, values: &mut [f32]) {
        let mut sums = vec![0.0; self.batch_sizes.len()];
        self.batches.iter().zip(&*values).for_each(|(&batch, value)| sums[batch] += value);
        sums.iter_mut().zip(&self.batch_sizes).for_each(|(sum, size)| *sum /= size);
        self.batches.iter().zip(&mut *values).for_each(|(&batch, value)| *value -= sums[batch]);
        for column in &self.basis {
            axpy(values, -dot(column, values) / column.len() as f32, column);
        }
        rescale(values);
    }
}

/// The `size` genes of largest absolute covariance with the residuals, in column order.
fn select_pool(
    x: Matrix,
    set: &ResidualSet,
    excluded: &[usize],
    size: usize,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let mut weights = vec![0.0; x.n_rows()];
    set.rows.iter().zip(&set.residuals).for_each(|(&i, residual)| weights[i] += residual);
    let scores = runtime.map_ranges(x.n_cols(), MIN_POOL_SIZE, |genes| {
        Ok(genes.map(|gene| dot(x.col(gene), &weights).abs().max(0.0)).collect())
    })?;
    let mut genes: Vec<usize> = (0..x.n_cols()).filter(|gene| !excluded.contains(gene)).collect();
    if genes.len() > size {
        genes
            .select_nth_unstable_by(size, |&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
        genes.truncate(size);
        genes.sort_unstable();
    }
    Ok(genes)
}

/// Blends `effects` with the part that genes share with the pool, as `model::estimate_means` does.
///
/// That part is `effects − (ZᵀZ / pool_size + I)⁻¹·effects`. Conjugate gradients keep its cost
/// linear in the sample count, which can be large while events are few.
fn smooth_effects(z: &Array2<f32>, effects: &mut [f32], weight: f32) {
    let squared_norm = dot(effects, effects);
    let (mut shared, mut residual) = (effects.to_vec(), effects.to_vec());
    let (mut direction, mut error) = (effects.to_vec(), squared_norm);
    for _ in 0..MAX_SOLVER_ITERATIONS {
        if error <= 1e-8 * squared_norm {
            break;
        }
        let mut scores = vec![0.0; z.nrows()];
        vectorised!(for (g, entry) in direction.iter().enumerate() {
            axpy(&mut scores, entry / z.ncols() as f32, z.col(g));
        });
        let product: Vec<f32> =
            direction.iter().enumerate().map(|(g, entry)| entry + dot(z.col(g), &scores)).collect();
        let step = error / dot(&direction, &product);
        axpy(&mut shared, -step, &direction);
        axpy(&mut residual, -step, &product);
        let momentum = dot(&residual, &residual) / error;
        error *= momentum;
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + momentum * *d);
    }
    let scale = (squared_norm / dot(&shared, &shared).max(1e-24)).sqrt();
    effects.iter_mut().zip(shared).for_each(|(e, shared)| *e += weight * (scale * shared - *e));
}

/// A two-class model whose mean difference is each gene's correlation with the residuals.
fn fit_model(mut z: Array2<f32>, set: &ResidualSet) -> ClassModel {
    let (n, n_events) = (z.nrows() as f32, set.n_events as f32);
    let mut response = set.residuals.clone();
    rescale(&mut response);
    let raw_effects: Vec<f32> = (0..z.ncols()).map(|g| dot(z.col(g), &response) / n).collect();
    let mut means = zeros(z.ncols(), 2);
    means.col_mut(0).copy_from_slice(&raw_effects);
    if n_events < SMOOTHING_EVENT_LIMIT {
        smooth_effects(&z, means.col_mut(0), 1.0 - n_events / SMOOTHING_EVENT_LIMIT);
    }
    vectorised!(for (g, effect) in raw_effects.iter().enumerate() {
        axpy(z.col_mut(g), -effect, &response);
    });
    let shrinkage = 1.0 / (1.0 + n_events / PRIOR_DEGREES_OF_FREEDOM as f32);
    let variance_weight = 0.9 - 0.4 * shrinkage;
    z *= (variance_weight * (1.0 - shrinkage) / n).sqrt();
    let variances = raw_effects.iter().map(|e| 1.0 - variance_weight * e * e).collect();
    ClassModel { means, variances, factor: z }
}

/// For each of `sets`, up to `n_genes` genes of the z-scored `x`, starting with `include`.
///
/// Genes are selected for what they add to the columns `clinical`, which are never returned.
pub fn select_sequences(
    x: Matrix,
    sets: &[ResidualSet],
    clinical: &[usize],
    include: &[usize],
    n_genes: usize,
    runtime: &Runtime,
) -> Result<Vec<Vec<usize>>> {
    let excluded = [clinical, include].concat();
    x.check_cols(&excluded)?;
    let one_pair = ClassRows { rows: vec![Vec::new(); 2] };
    runtime.map(sets, |set| {
        x.check_rows(&set.rows)?;
        check_length("residuals", &set.residuals, set.rows.len())?;
        check_length("batches", &set.batches, set.rows.len())?;
        if include.len() >= n_genes {
            return Ok(include.to_vec());
        }
        let pool_size = MIN_POOL_SIZE.max(n_genes.saturating_mul(2));
        let genes = [include, &select_pool(x, set, &excluded, pool_size, runtime)?].concat();
        let values: Vec<f32> =
            genes.iter().flat_map(|&gene| set.rows.iter().map(move |&i| x.col(gene)[i])).collect();
        let values = Matrix::new(&values, set.rows.len(), genes.len())?;
        let columns: Vec<usize> = (0..genes.len()).collect();
        let (included, candidates) = columns.split_at(include.len());
        let pool = screen::build_pool(values, included, candidates);

        let nuisance = NuisanceSpace::new(x, clinical, set);
        let mut z = from_fn(set.rows.len(), pool.len(), |i, g| values.col(pool[g])[i]);
        vectorised!(for g in 0..pool.len() {
            z.col_mut(g).iter_mut().for_each(|z| *z /= (1.0 + *z * *z).sqrt());
            nuisance.project_out(z.col_mut(g));
        });
        let model = fit_model(z, set);
        let order = greedy::order_genes(model, &one_pair, include.len(), n_genes, runtime)?;
        Ok(order.into_iter().map(|g| genes[pool[g]]).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Columns: a clinical term, the batch, noise, and two copies of the signal.
    #[test]
    fn order_skips_nuisance_columns_and_duplicates() {
        let wave = |frequency: f32| (0..40).map(move |i| (frequency * i as f32).sin());
        let batches: Vec<usize> = (0..40).map(|i| i / 20).collect();
        let batch_column = batches.iter().map(|&batch| batch as f32);
        let values: Vec<f32> = wave(0.7)
            .chain(batch_column)
            .chain([1.9, 1.3, 1.3].into_iter().flat_map(wave))
            .collect();
        let residuals = wave(1.3).zip(wave(1.9)).map(|(a, b)| a + 0.3 * b).collect();
        let set = ResidualSet { rows: (0..40).collect(), residuals, batches, n_events: 30 };
        let x = Matrix::new(&values, 40, 5).unwrap();
        let orders = select_sequences(x, &[set], &[0], &[], 5, &Runtime::serial()).unwrap();
        assert_eq!(orders, [[3, 2, 1]]);
    }
}
