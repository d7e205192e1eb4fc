use numpy::{
    Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PySlice;

use super::convert::*;
use crate::normalise::{self, DetectionFilter, Scale, Submatrix, Transform};
use crate::sample_lines;

type FloatVector<'py> = PyReadonlyArray1<'py, f64>;
/// The name of a scale, its parameter, and each sample's log₂ size factor and slope.
type TransformArgs<'py> = Option<(String, f64, FloatVector<'py>, FloatVector<'py>)>;
/// Class codes, each sample's detection limit, and the mask of exempt columns.
type DetectionArgs<'py> = Option<(IndexArray<'py>, FloatVector<'py>, PyReadonlyArray1<'py, bool>)>;

fn as_submatrix<'a, T: Element + Copy + Into<f64>>(
    array: &'a PyReadonlyArray2<'_, T>,
    rows: &'a [usize],
    cols: &'a [usize],
) -> PyResult<Submatrix<'a, T>> {
    let shape = [array.shape()[0], array.shape()[1]];
    Ok(Submatrix::new(array.as_slice()?, shape, array.is_fortran_contiguous(), rows, cols)?)
}

fn to_transform(args: TransformArgs<'_>, n_rows: usize) -> PyResult<Transform> {
    let Some((scale, parameter, offsets, slopes)) = args else {
        return Ok(Transform::new(Scale::Log, vec![0.0; n_rows], &vec![1.0; n_rows]));
    };
    let scale = match scale.as_str() {
        "log" => Scale::Log,
        "counts" => Scale::Counts,
        "linear" => Scale::Linear { cofactor: parameter },
        "ct" => Scale::Cycles { limit: parameter },
        _ => return Err(PyValueError::new_err(format!("unknown scale {scale:?}"))),
    };
    Ok(Transform::new(scale, offsets.as_array().to_vec(), &slopes.as_array().to_vec()))
}

#[pyfunction]
pub fn compute_log_expression<'py>(
    values: FloatMatrix<'py>,
    rows: IndexArray<'py>,
    columns: IndexArray<'py>,
    transform: TransformArgs<'py>,
    runtime: &Object<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (rows, cols) = (to_indices(&rows)?, to_indices(&columns)?);
    let transform = to_transform(transform, rows.len())?;
    let log_expression = with_float_matrix!(values, |array| {
        let source = as_submatrix(array, &rows, &cols)?;
        run_kernel(runtime, |rt| normalise::compute_log_expression(&source, &transform, rt))?
    });
    into_fortran_array(runtime.py(), log_expression, [rows.len(), cols.len()])
}

#[pyfunction]
pub fn fit_sample_lines<'py>(
    values: FloatMatrix<'py>,
    rows: IndexArray<'py>,
    columns: IndexArray<'py>,
    is_linear: bool,
    means: FloatVector<'py>,
    variances: FloatVector<'py>,
    runtime: &Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, rows, cols) = (runtime.py(), to_indices(&rows)?, to_indices(&columns)?);
    let (means, variances) = (means.as_array().to_vec(), variances.as_array().to_vec());
    let lines = with_float_matrix!(values, |array| {
        let source = as_submatrix(array, &rows, &cols)?;
        run_kernel(runtime, |rt| {
            sample_lines::fit_sample_lines(&source, is_linear, &means, &variances, rt)
        })?
    });
    let (offsets, slopes): (Vec<f64>, Vec<f64>) = lines.into_iter().unzip();
    namespace!(py, offsets = offsets.into_pyarray(py), slopes = slopes.into_pyarray(py))
}

#[pyfunction]
pub fn standardise<'py>(
    values: FloatMatrix<'py>,
    rows: IndexArray<'py>,
    columns: IndexArray<'py>,
    transform: TransformArgs<'py>,
    detection: DetectionArgs<'py>,
    runtime: &Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, rows, cols) = (runtime.py(), to_indices(&rows)?, to_indices(&columns)?);
    let transform = to_transform(transform, rows.len())?;
    let filter = match &detection {
        Some((classes, limits, is_exempt)) => Some(DetectionFilter::new(
            to_indices(classes)?,
            limits.as_slice()?,
            is_exempt.as_slice()?,
        )),
        None => None,
    };
    // NumPy allocates huge pages, which are filled several times faster than those of a `Vec`.
    let z_scores = PyArray2::<f32>::zeros(py, [rows.len(), cols.len()], true);
    let mut borrowed = z_scores.readwrite();
    let out = borrowed.as_slice_mut()?;
    let result = with_float_matrix!(values, |array| {
        let (source, filter) = (as_submatrix(array, &rows, &cols)?, filter.as_ref());
        run_kernel(runtime, |rt| normalise::standardise(&source, &transform, filter, out, rt))?
    });
    let retained = PySlice::new(py, 0, result.columns.len() as isize, 1);
    namespace!(
        py,
        z_scores = z_scores.get_item((PySlice::full(py), retained))?,
        columns = to_index_array(py, &result.columns),
        means = result.means.into_pyarray(py),
        standard_deviations = result.standard_deviations.into_pyarray(py),
    )
}
