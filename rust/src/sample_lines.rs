//! The level and spread of each sample, as a robust line against a reference profile.

use crate::matrix::check_length;
use crate::normalise::Submatrix;
use crate::simd::math::log2;
use crate::simd::sum_by;
use crate::{Result, Runtime, vectorised};

const SAMPLES_PER_TASK: usize = 16;
/// In units of the mean absolute residual; 5 is 4 standard deviations of normal noise.
const MAX_RESIDUAL: f64 = 5.0;
const MIN_PROFILE_VARIANCE_RATIO: f64 = 0.25;
const MIN_SLOPE_RATIO: f64 = 0.8;

/// Returns each sample's `(offset, slope)`, with `log₂ value ≈ offset + slope·mean` over its finite
/// values (its positive ones if `is_linear`). An empty or constant sample gets `(NaN, 1)`.
pub fn fit_sample_lines<T: Copy + Into<f64> + Sync>(
    source: &Submatrix<T>,
    is_linear: bool,
    means: &[f64],
    variances: &[f64],
    runtime: &Runtime,
) -> Result<Vec<(f64, f64)>> {
    let n_genes = source.cols.len();
    check_length("means", means, n_genes)?;
    check_length("variances", variances, n_genes)?;
    let uses_regression = compute_moments(means).1 > MIN_PROFILE_VARIANCE_RATIO * mean(variances);
    let min_value = if is_linear { 0.0 } else { f64::NEG_INFINITY };
    let lines = runtime.map(source.rows.chunks(SAMPLES_PER_TASK), |rows| {
        let mut tile = vec![0.0; rows.len() * n_genes];
        for (c, &j) in source.cols.iter().enumerate() {
            for (r, &i) in rows.iter().enumerate() {
                tile[r * n_genes + c] = source.get_value(i, j);
            }
        }
        let mut profile = vec![0.0; n_genes];
        let fit_sample = |r: usize| {
            let (values, mut count, mut noise) = (&mut tile[r * n_genes..][..n_genes], 0, 0.0);
            for c in 0..n_genes {
                let is_present = (values[c] > min_value) & (values[c] < f64::INFINITY);
                (values[count], profile[count]) = (values[c], means[c]);
                noise += if is_present { variances[c] } else { 0.0 };
                count += usize::from(is_present);
            }
            vectorised!({
                let logs = &mut values[..count];
                if is_linear {
                    logs.iter_mut().for_each(|value| *value = log2(*value));
                }
                fit_robust_line(logs, &profile[..count], noise / count as f64, uses_regression)
            })
        };
        Ok((0..rows.len()).map(fit_sample).collect::<Vec<_>>())
    })?;
    Ok(lines.concat())
}

/// The regression slope ignores a sample's noise, but needs a profile that is not flat, and is near
/// 0 for centred data from another platform. The ratio of standard deviations covers both cases.
/// Residuals are clipped once, so that a few extreme genes have little effect.
#[inline(always)]
fn fit_robust_line(
    logs: &mut [f64],
    profile: &[f64],
    noise_variance: f64,
    uses_regression: bool,
) -> (f64, f64) {
    let (profile_mean, profile_variance) = compute_moments(profile);
    let (mut offset, mut slope) = (f64::NAN, 1.0);
    let mut terms = vec![0.0; logs.len()];
    for is_refit in [false, true] {
        if is_refit {
            let pairs = logs.iter().zip(profile);
            terms.iter_mut().zip(pairs).for_each(|(term, (l, m))| *term = l - offset - slope * m);
            let limit = MAX_RESIDUAL * sum_by(&terms, f64::abs) / terms.len() as f64;
            logs.iter_mut().zip(&terms).for_each(|(l, r)| *l += r.max(-limit).min(limit) - r);
        }
        let (log_mean, log_variance) = compute_moments(logs);
        slope = (log_variance / (profile_variance + noise_variance)).sqrt();
        if uses_regression {
            let pairs = logs.iter().zip(profile);
            terms.iter_mut().zip(pairs).for_each(|(term, (l, m))| *term = l * (m - profile_mean));
            slope = (mean(&terms) / profile_variance).max(MIN_SLOPE_RATIO * slope);
        }
        offset = log_mean - slope * profile_mean;
    }
    if slope > 1e-6 && slope < 1e6 { (offset, slope) } else { (f64::NAN, 1.0) }
}

#[inline(always)]
fn mean(values: &[f64]) -> f64 {
    sum_by(values, |x| x) / values.len() as f64
}

/// The mean and the variance.
#[inline(always)]
fn compute_moments(values: &[f64]) -> (f64, f64) {
    let centre = mean(values);
    (centre, sum_by(values, |x| (x - centre) * (x - centre)) / values.len() as f64)
}
