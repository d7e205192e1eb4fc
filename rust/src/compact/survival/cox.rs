//! The stratified, ridge-penalised Cox model with Efron's handling of ties.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::follow_up::FollowUp;
use crate::linalg::{Cholesky, Columns, from_fn, matmul, zeros};
use crate::matrix::check_length;
use crate::simd::axpy;
use crate::{Result, Runtime, ensure};

const MAX_ITERATIONS: usize = 60;
/// The squared Newton decrement at convergence.
const TOLERANCE: f64 = 1e-14;

pub struct CoxFit {
    pub coefficients: Vec<f64>,
    /// The negative Hessian of the penalised log partial likelihood.
    pub information: Array2<f64>,
    /// Martingale residuals.
    pub residuals: Vec<f64>,
    /// The cumulative hazard at each sample's time, in its stratum, for a linear predictor of 0.
    pub baseline_hazards: Vec<f64>,
}

/// The log partial likelihood and its derivatives. `x` is terms × sorted samples.
fn evaluate_fit(
    x: &Array2<f64>,
    follow_up: &FollowUp,
    offsets: &Array1<f64>,
    coefficients: &Array1<f64>,
) -> (f64, CoxFit) {
    let ((k, n), events) = (x.dim(), &follow_up.events);
    let predictors = x.t().dot(coefficients) + offsets;
    let shift = predictors.fold(f64::MIN, |maximum, &value| maximum.max(value));
    let risks = predictors.mapv(|value| (value - shift).exp());
    let mut risk_set_means = zeros(k, events.iter().filter(|&&event| event).count());
    let (mut expected, mut hazards) = (Array1::zeros(n), vec![0.0; n]);
    let (mut likelihood, mut event_index) = (0.0, 0);
    let mut tied_sums = vec![0.0; k];
    for ties in &follow_up.strata {
        let (mut risk, mut sums, mut increments) = (0.0, vec![0.0; k], Vec::new());
        for tie in ties {
            let (mut tied_risk, mut n_tied) = (0.0, 0);
            tied_sums.fill(0.0);
            for i in tie.clone() {
                risk += risks[i];
                axpy(&mut sums, risks[i], x.col(i));
                if events[i] {
                    (tied_risk, n_tied) = (tied_risk + risks[i], n_tied + 1);
                    axpy(&mut tied_sums, risks[i], x.col(i));
                    likelihood += predictors[i] - shift;
                }
            }
            // Each tied event removes an equal fraction of all of them from the risk set.
            let (mut increment, mut removed) = (0.0, 0.0);
            for fraction in (0..n_tied).map(|rank| f64::from(rank) / f64::from(n_tied)) {
                let inverse = (risk - fraction * tied_risk).recip();
                likelihood += inverse.ln();
                (increment, removed) = (increment + inverse, removed + fraction * inverse);
                axpy(risk_set_means.col_mut(event_index), inverse, &sums);
                axpy(risk_set_means.col_mut(event_index), -fraction * inverse, &tied_sums);
                event_index += 1;
            }
            increments.push((increment, removed));
        }
        let mut hazard = 0.0;
        for (tie, (increment, removed)) in ties.iter().zip(increments).rev() {
            hazard += increment;
            for i in tie.clone() {
                expected[i] = risks[i] * (hazard - f64::from(events[i]) * removed);
                hazards[i] = hazard * (-shift).exp();
            }
        }
    }
    let weighted = from_fn(k, n, |term, i| x[(term, i)] * expected[i]);
    let fit = CoxFit {
        coefficients: coefficients.to_vec(),
        information: matmul(weighted.view(), x.t())
            - matmul(risk_set_means.view(), risk_set_means.t()),
        residuals: events.iter().zip(expected).map(|(&event, e)| f64::from(event) - e).collect(),
        baseline_hazards: hazards,
    };
    (likelihood, fit)
}

/// Maximises the log partial likelihood minus `Σ penalty·β² / 2`, by Newton's method with step
/// halving. `x` is samples × terms, and may have no terms. Its columns should be centred.
pub fn fit_cox(
    x: ArrayView2<f64>,
    follow_up: &FollowUp,
    penalties: &[f64],
    offsets: &[f64],
    runtime: &Runtime,
) -> Result<CoxFit> {
    ensure!(x.len_of(Axis(0)) == follow_up.rows.len(), "x must have a row for each time");
    check_length("penalties", penalties, x.ncols())?;
    let x = from_fn(x.ncols(), x.nrows(), |term, i| x[(follow_up.rows[i], term)]);
    let offsets = Array1::from(follow_up.sort_values("offsets", offsets)?);
    let penalties = Array1::from(penalties.to_vec());
    let evaluate_penalised = |coefficients: &Array1<f64>| {
        let (likelihood, mut fit) = evaluate_fit(&x, follow_up, &offsets, coefficients);
        fit.information.diag_mut().scaled_add(1.0, &penalties);
        (likelihood - (&penalties * coefficients).dot(coefficients) / 2.0, fit)
    };
    let mut coefficients = Array1::zeros(x.nrows());
    let (mut best, mut fit) = evaluate_penalised(&coefficients);
    ensure!(best.is_finite(), "x and offsets must be finite and of moderate size");
    let mut step_size = 1.0;
    for _ in 0..MAX_ITERATIONS {
        runtime.check_cancelled()?;
        let mut gradient = (-&penalties * &coefficients).to_vec();
        fit.residuals.iter().enumerate().for_each(|(i, &r)| axpy(&mut gradient, r, x.col(i)));
        let mut step = gradient.clone();
        Cholesky::from_gram(fit.information.view(), 1e-9).solve(&mut step);
        if gradient.iter().zip(&step).map(|(g, s)| g * s).sum::<f64>() < TOLERANCE {
            break;
        }
        let trial = &coefficients + step_size * Array1::from(step);
        let (value, trial_fit) = evaluate_penalised(&trial);
        if value.is_finite() && value >= best - 1e-12 * best.abs() {
            (coefficients, best, fit, step_size) = (trial, value, trial_fit, 1.0);
        } else {
            step_size /= 2.0;
        }
    }
    fit.residuals = follow_up.restore_order(&fit.residuals);
    fit.baseline_hazards = follow_up.restore_order(&fit.baseline_hazards);
    Ok(fit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The likelihood `r / (2r + 1) · 1 / (r + 1)` is largest at `r = 1 / √2`.
    #[test]
    fn three_samples_have_the_closed_form_coefficient() {
        let follow_up = FollowUp::new(&[1.0, 2.0, 3.0], &[true; 3], &[0; 3]).unwrap();
        let x = ndarray::array![[1.0], [0.0], [1.0]];
        let fit = fit_cox(x.view(), &follow_up, &[0.0], &[0.0; 3], &Runtime::serial()).unwrap();
        assert!((fit.coefficients[0] + 2.0_f64.ln() / 2.0).abs() < 1e-7);
    }
}
