use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::compact::survival::follow_up::FollowUp;
use crate::compact::survival::{ResidualSet, concordance, cox, select_sequences};

type FloatArray<'py> = PyReadonlyArray1<'py, f64>;

/// Times, event indicators and stratum codes.
#[derive(FromPyObject)]
pub struct FollowUpArrays<'py>(FloatArray<'py>, PyReadonlyArray1<'py, bool>, IndexArray<'py>);

impl FollowUpArrays<'_> {
    fn sort_samples(&self) -> PyResult<FollowUp> {
        let (times, events) = (self.0.as_array().to_vec(), self.1.as_array().to_vec());
        Ok(FollowUp::new(&times, &events, &to_indices(&self.2)?)?)
    }
}

#[pyfunction]
pub fn select_survival_sequences<'py>(
    x: PyReadonlyArray2<'py, f32>,
    sets: Vec<(IndexArray<'py>, FloatArray<'py>, IndexArray<'py>, usize)>,
    clinical: IndexArray<'py>,
    include: IndexArray<'py>,
    n_genes: usize,
    runtime: &Object<'py>,
) -> PyResult<Vec<Bound<'py, PyArray1<i64>>>> {
    let (x, clinical, include) = (as_matrix(&x)?, to_indices(&clinical)?, to_indices(&include)?);
    let mut residual_sets = Vec::new();
    for (rows, residuals, batches, n_events) in sets {
        residual_sets.push(ResidualSet {
            rows: to_indices(&rows)?,
            residuals: residuals.as_array().iter().map(|&value| value as f32).collect(),
            batches: to_indices(&batches)?,
            n_events,
        });
    }
    let sequences = run_kernel(runtime, |rt| {
        select_sequences(x, &residual_sets, &clinical, &include, n_genes, rt)
    })?;
    Ok(sequences.iter().map(|genes| to_index_array(runtime.py(), genes)).collect())
}

#[pyfunction]
pub fn fit_cox<'py>(
    x: PyReadonlyArray2<'py, f64>,
    follow_up: FollowUpArrays<'py>,
    penalties: FloatArray<'py>,
    offsets: FloatArray<'py>,
    runtime: &Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, x, follow_up) = (runtime.py(), x.as_array(), follow_up.sort_samples()?);
    let (penalties, offsets) = (penalties.as_array().to_vec(), offsets.as_array().to_vec());
    let fit = run_kernel(runtime, |rt| cox::fit_cox(x, &follow_up, &penalties, &offsets, rt))?;
    namespace!(
        py,
        coefficients = fit.coefficients.into_pyarray(py),
        information = fit.information.into_pyarray(py),
        residuals = fit.residuals.into_pyarray(py),
        baseline_hazards = fit.baseline_hazards.into_pyarray(py),
    )
}

#[pyfunction]
pub fn count_concordant_pairs<'py>(
    follow_up: FollowUpArrays<'py>,
    scores: FloatArray<'py>,
    weights: FloatArray<'py>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let (py, follow_up) = (scores.py(), follow_up.sort_samples()?);
    let (scores, weights) = (scores.as_array().to_vec(), weights.as_array().to_vec());
    let counts = py.detach(|| concordance::count_pairs(&follow_up, &scores, &weights))?;
    Ok(counts.map(|sums| sums.into_pyarray(py)))
}
