use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::scores;

#[pyfunction]
pub fn compute_f_statistics<'py>(
    x: PyReadonlyArray2<'py, f32>,
    class_rows: Vec<IndexArray<'py>>,
    runtime: &Object<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (x, class_rows) = (as_matrix(&x)?, to_index_lists(&class_rows)?);
    let scores = run_kernel(runtime, |rt| scores::compute_f_statistics(x, &class_rows, rt))?;
    Ok(scores.into_pyarray(runtime.py()))
}

#[pyfunction]
pub fn compute_iic_scores<'py>(
    x: PyReadonlyArray2<'py, f32>,
    rows: IndexArray<'py>,
    y: IndexArray<'py>,
    runtime: &Object<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (x, rows, y) = (as_matrix(&x)?, to_indices(&rows)?, to_indices(&y)?);
    let scores = run_kernel(runtime, |rt| scores::compute_iic_scores(x, &rows, &y, rt))?;
    Ok(scores.into_pyarray(runtime.py()))
}

#[pyfunction]
pub fn compute_relieff_scores<'py>(
    x: PyReadonlyArray2<'py, f32>,
    rows: IndexArray<'py>,
    y: IndexArray<'py>,
    n_neighbours: usize,
    runtime: &Object<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (x, rows, y) = (as_matrix(&x)?, to_indices(&rows)?, to_indices(&y)?);
    let scores =
        run_kernel(runtime, |rt| scores::compute_relieff_scores(x, &rows, &y, n_neighbours, rt))?;
    Ok(scores.into_pyarray(runtime.py()))
}
