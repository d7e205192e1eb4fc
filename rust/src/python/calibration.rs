use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::calibration::LabelledScores;

fn reduce_scores(
    scores: PyReadonlyArray2<f64>,
    y: IndexArray,
    weights: PyReadonlyArray1<f64>,
    reduce: fn(&LabelledScores) -> f64,
) -> PyResult<f64> {
    let labelled =
        LabelledScores::new(scores.as_array(), to_indices(&y)?, weights.as_array().to_vec())?;
    Ok(scores.py().detach(|| reduce(&labelled)))
}

#[pyfunction]
pub fn fit_inverse_temperature(
    scores: PyReadonlyArray2<f64>,
    y: IndexArray,
    weights: PyReadonlyArray1<f64>,
) -> PyResult<f64> {
    reduce_scores(scores, y, weights, LabelledScores::fit_inverse_temperature)
}

#[pyfunction]
pub fn compute_brier_score(
    logits: PyReadonlyArray2<f64>,
    y: IndexArray,
    weights: PyReadonlyArray1<f64>,
) -> PyResult<f64> {
    reduce_scores(logits, y, weights, LabelledScores::compute_brier_score)
}
