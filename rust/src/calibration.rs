//! The temperature and the Brier score of a softmax of held-out scores.

use std::f64::consts::LOG2_E;

use ndarray::{Array2, ArrayView2, Axis};

use crate::matrix::{check_indices, check_length};
use crate::simd::math::exp2;
use crate::{Result, ensure, vectorised};

/// The bounds of `ln(inverse temperature × mean range of a sample's scores)`.
const LOG_FACTOR_BOUNDS: [f64; 2] = [-5.0, 6.0];
const MAX_STEP: f64 = 2.0;
const MAX_ITERATIONS: usize = 100;
const TOLERANCE: f64 = 1e-7;

/// Scores of samples × classes, with each sample's class and weight.
pub struct LabelledScores {
    /// Minus each sample's maximum, in row-major order.
    scores: Array2<f64>,
    y: Vec<usize>,
    weights: Vec<f64>,
}

impl LabelledScores {
    pub fn new(scores: ArrayView2<f64>, y: Vec<usize>, weights: Vec<f64>) -> Result<Self> {
        ensure!(scores.ncols() > 0, "scores has no columns");
        check_length("y", &y, scores.nrows())?;
        check_length("weights", &weights, scores.nrows())?;
        check_indices("class", &y, scores.ncols())?;
        let mut scores = scores.as_standard_layout().into_owned();
        for mut row in scores.rows_mut() {
            row -= row.fold(f64::MIN, |maximum, &score| maximum.max(score));
        }
        Ok(Self { scores, y, weights })
    }

    /// The `s > 0` that minimises the cross-entropy of `softmax(s·scores)`, with the labels smoothed
    /// by one pseudo-observation. It is 1 if the scores are constant or not finite.
    pub fn fit_inverse_temperature(&self) -> f64 {
        let (n, k) = (self.scores.nrows() as f64, self.scores.ncols() as f64);
        let minima = self.scores.fold_axis(Axis(1), 0.0, |minimum, &score| score.min(*minimum));
        let mean_range = -minima.sum() / n;
        if !(mean_range > 1e-300 && self.scores.sum().is_finite()) {
            return 1.0;
        }
        let scores = &self.scores / mean_range;
        let smoothing = k / (k - 1.0) / (n + 2.0);
        let target = self.sum_samples(&scores, |row, class| {
            (1.0 - smoothing) * row[class] + smoothing * row.iter().sum::<f64>() / k
        });
        let log_factor = find_root(1.0, LOG_FACTOR_BOUNDS, |log_factor| {
            let factor = log_factor.exp();
            let (mean, variance) = self.sum_moments(&scores * factor, &scores);
            (mean - target, factor * variance)
        });
        log_factor.exp() / mean_range
    }

    /// The weighted mean Brier score of `softmax(scores)`.
    pub fn compute_brier_score(&self) -> f64 {
        let odds = exponentiate(self.scores.clone());
        let total = self.sum_samples(&odds, |row, class| {
            let sum: f64 = row.iter().sum();
            let errors = row.iter().enumerate().map(|(c, o)| o / sum - f64::from(c == class));
            errors.map(|error| error * error).sum()
        });
        total / self.weights.iter().sum::<f64>()
    }

    /// `Σ weight·term(row, class)` over the samples.
    fn sum_samples(&self, values: &Array2<f64>, term: impl Fn(&[f64], usize) -> f64) -> f64 {
        let samples = iterate_rows(values).zip(&self.y).zip(&self.weights);
        samples.map(|((row, &class), weight)| weight * term(row, class)).sum()
    }

    /// The weighted sums of each sample's mean and variance of `terms` under `softmax(logits)`.
    fn sum_moments(&self, logits: Array2<f64>, terms: &Array2<f64>) -> (f64, f64) {
        let (odds, mut means, mut variances) = (exponentiate(logits), 0.0, 0.0);
        let samples = iterate_rows(&odds).zip(iterate_rows(terms));
        for ((odds, terms), weight) in samples.zip(&self.weights) {
            let [total, first, second] = odds
                .iter()
                .zip(terms)
                .fold([0.0; 3], |sums, (o, t)| [sums[0] + o, sums[1] + o * t, sums[2] + o * t * t]);
            let mean = first / total;
            means += weight * mean;
            variances += weight * (second / total - mean * mean).max(0.0);
        }
        (means, variances)
    }
}

fn iterate_rows(values: &Array2<f64>) -> impl Iterator<Item = &[f64]> {
    values.as_slice().expect("rows are contiguous").chunks(values.ncols())
}

fn exponentiate(mut logits: Array2<f64>) -> Array2<f64> {
    let values = logits.as_slice_mut().expect("rows are contiguous");
    vectorised!(for value in values {
        *value = exp2(*value * LOG2_E);
    });
    logits
}

/// The root of an increasing function that returns its value and derivative, or the nearest bound.
///
/// A Newton step that leaves the bracket of earlier points is replaced by bisection.
fn find_root(start: f64, bounds: [f64; 2], evaluate: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut x, mut low, mut high) = (start, f64::NEG_INFINITY, f64::INFINITY);
    for _ in 0..MAX_ITERATIONS {
        let (value, derivative) = evaluate(x);
        *(if value > 0.0 { &mut high } else { &mut low }) = x;
        let step = (value / derivative.max(f64::MIN_POSITIVE)).clamp(-MAX_STEP, MAX_STEP);
        let next = (x - step).clamp(bounds[0], bounds[1]);
        if (next - x).abs() < TOLERANCE {
            return next;
        }
        x = if low < next && next < high { next } else { low.midpoint(high) };
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_is_found_where_newton_steps_diverge() {
        let evaluate = |x: f64| ((9.0 * x).atan(), 9.0 / (1.0 + 81.0 * x * x));
        assert!(find_root(5.0, [-9.0, 9.0], evaluate).abs() < 1e-9);
        assert_eq!(find_root(5.0, [1.0, 9.0], evaluate), 1.0);
    }

    #[test]
    fn fits_match_closed_forms() {
        let scores = ndarray::arr2(&[[1.0, 0.0], [0.0, 1.0]]);
        let labelled = LabelledScores::new(scores.view(), vec![0, 1], vec![1.0, 1.0]).unwrap();
        // The smoothed target is 3/4.
        assert!((labelled.fit_inverse_temperature() - 3.0_f64.ln()).abs() < 1e-9);

        let logits = scores * 3.0_f64.ln();
        let labelled = LabelledScores::new(logits.view(), vec![0, 0], vec![3.0, 1.0]).unwrap();
        assert!((labelled.compute_brier_score() - 0.375).abs() < 1e-9);
    }
}
