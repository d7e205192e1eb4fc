//! Forward selection on the Mahalanobis distances between class pairs.
//!
//! A Cholesky step conditions every other gene's means and variance on the selected gene. The
//! conditional `(mean_a − mean_b)² / variance` is that gene's increment of the pair's squared
//! distance `D²`.

use ndarray::Array2;

use super::classes::{ClassRows, MAX_CLASS_PAIRS};
use super::covariance::CovarianceColumns;
use super::model::ClassModel;
use crate::linalg::Columns;
use crate::simd::axpy;
use crate::{Result, Runtime, vectorised};

/// A pair costs `(1 + D² / DISTANCE_SCALE)⁻⁴`. This approximates the pair's error rate, with a
/// heavier tail because training distances overestimate those of new samples.
const DISTANCE_SCALE: f32 = 24.0;

struct ClassPair {
    /// The position in [`ClassRows::iter_pairs`], which breaks ties evenly over the classes.
    index: usize,
    a: usize,
    b: usize,
    distance: f32,
}

/// The summed cost of `pairs` after adding each gene, relative to the closest pair's current cost.
#[inline(always)]
fn compute_costs(pairs: &[ClassPair], means: &Array2<f32>, variances: &[f32]) -> Vec<f32> {
    let closest = pairs.iter().fold(f32::MAX, |minimum, pair| minimum.min(pair.distance));
    let mut costs = vec![0.0; variances.len()];
    for pair in pairs {
        let means = means.col(pair.a).iter().zip(means.col(pair.b));
        for ((cost, variance), (a, b)) in costs.iter_mut().zip(variances).zip(means) {
            let updated = (DISTANCE_SCALE + pair.distance) * variance + (a - b) * (a - b);
            let ratio = (DISTANCE_SCALE + closest) * variance / updated;
            *cost += (ratio * ratio) * (ratio * ratio);
        }
    }
    costs
}

/// Up to `n_genes` indices into the pool, starting with its first `n_included`.
pub fn order_genes(
    model: ClassModel,
    classes: &ClassRows,
    n_included: usize,
    n_genes: usize,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let ClassModel { mut means, mut variances, factor } = model;
    let (pool_size, mut covariance) = (variances.len(), CovarianceColumns::new(factor));
    let mut pairs: Vec<_> = classes
        .iter_pairs()
        .enumerate()
        .map(|(index, (a, b))| ClassPair { index, a, b, distance: 0.0 })
        .collect();
    let mut selected: Vec<usize> = Vec::new();
    let mut factor: Vec<Vec<f32>> = Vec::new();
    while selected.len() < n_genes.min(pool_size) {
        runtime.check_cancelled()?;
        let mut costs = if selected.len() < n_included {
            (0..pool_size).map(|g| g as f32).collect()
        } else {
            if pairs.len() > MAX_CLASS_PAIRS {
                pairs.select_nth_unstable_by(MAX_CLASS_PAIRS, |p, q| {
                    p.distance.total_cmp(&q.distance).then(p.index.cmp(&q.index))
                });
            }
            let closest = &pairs[..pairs.len().min(MAX_CLASS_PAIRS)];
            vectorised!(compute_costs(closest, &means, &variances))
        };
        selected.iter().for_each(|&g| costs[g] = f32::INFINITY);
        // Non-negative floats order like their bit patterns, with NaN last.
        let minimum = vectorised!(costs.iter().map(|cost| cost.to_bits()).fold(u32::MAX, u32::min));
        let is_best = |cost: &f32| cost.to_bits() == minimum && cost.is_finite();
        let Some(gene) = costs.iter().position(is_best) else { break };

        let std_dev = variances[gene].sqrt();
        let shifts: Vec<f32> = means.row(gene).iter().map(|mean| mean / std_dev).collect();
        for pair in &mut pairs {
            pair.distance += (shifts[pair.a] - shifts[pair.b]).powi(2);
        }
        let mut column = covariance.take_column(gene, &costs);
        vectorised!({
            // Four columns per pass save most loads and stores of `column`.
            let (groups, rest) = factor.as_chunks::<4>();
            for [a, b, c, d] in groups {
                let weights = [a[gene], b[gene], c[gene], d[gene]];
                for ((((entry, a), b), c), d) in column.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                    *entry -= (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
                }
            }
            for previous in rest {
                axpy(&mut column, -previous[gene], previous);
            }
            for (c, variance) in column.iter_mut().zip(&mut variances) {
                *c /= std_dev;
                *variance = (*variance - *c * *c).max(1e-3);
            }
            for (class, shift) in shifts.iter().enumerate() {
                axpy(means.col_mut(class), -shift, &column);
            }
        });
        factor.push(column);
        selected.push(gene);
    }
    Ok(selected)
}
