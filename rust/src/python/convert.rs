//! Conversions between Python objects and the arguments and results of kernels.

use std::sync::OnceLock;

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::{prelude::*, sync::PyOnceLock};

use crate::{Error, Matrix, Result, Runtime};

pyo3::import_exception!(concurrent.futures, CancelledError);

pub static NAMESPACE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

pub type Object<'py> = Bound<'py, PyAny>;
pub type IndexArray<'py> = PyReadonlyArray1<'py, i64>;

#[derive(FromPyObject)]
pub enum FloatMatrix<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with `$array` bound to a [`FloatMatrix`] in its own precision.
macro_rules! with_float_matrix {
    ($matrix:expr, |$array:ident| $body:expr) => {
        match &$matrix {
            FloatMatrix::F32($array) => $body,
            FloatMatrix::F64($array) => $body,
        }
    };
}

/// Builds a `types.SimpleNamespace` from `field = value` pairs.
macro_rules! namespace {
    ($py:expr, $($field:ident = $value:expr),+ $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(stringify!($field), $value)?;)+
        NAMESPACE.import($py, "types", "SimpleNamespace")?.call((), Some(&fields))
    }};
}
pub(super) use {namespace, with_float_matrix};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            _ => PyRuntimeError::new_err(error.to_string()),
        }
    }
}

/// Runs `kernel` without the GIL, on the `n_threads` of a `genesel.utils.runtime.Runtime`.
///
/// That object's `cancel_event`, or an exception from a signal handler, cancels the kernel.
pub fn run_kernel<T: Send>(
    runtime: &Object<'_>,
    kernel: impl FnOnce(&Runtime) -> Result<T> + Send,
) -> PyResult<T> {
    let n_threads = runtime.getattr("n_threads")?.extract()?;
    let event = runtime.getattr("cancel_event")?.unbind();
    let check_cancelled = |py: Python<'_>| {
        py.check_signals()?;
        let is_set = !event.is_none(py) && event.call_method0(py, "is_set")?.is_truthy(py)?;
        if is_set { Err(CancelledError::new_err(())) } else { Ok(()) }
    };
    check_cancelled(runtime.py())?;
    let exception = OnceLock::new();
    let is_interrupted = || {
        if let Some(Err(error)) = Python::try_attach(check_cancelled) {
            exception.get_or_init(|| error);
        }
        exception.get().is_some()
    };
    let result = runtime.py().detach(|| Runtime::run(n_threads, &is_interrupted, kernel));
    exception.into_inner().map_or_else(|| Ok(result?), Err)
}

/// Borrows a Fortran-ordered array.
pub fn as_matrix<'a, T: Element + Copy>(
    array: &'a PyReadonlyArray2<'_, T>,
) -> PyResult<Matrix<'a, T>> {
    if !array.is_fortran_contiguous() {
        return Err(PyValueError::new_err("the matrix must be in Fortran order"));
    }
    Ok(Matrix::new(array.as_slice()?, array.shape()[0], array.shape()[1])?)
}

/// Copies an array of non-negative indices or class codes.
pub fn to_indices(array: &IndexArray<'_>) -> PyResult<Vec<usize>> {
    let make_error = |index| PyValueError::new_err(format!("negative index {index}"));
    array.as_array().iter().map(|&i| usize::try_from(i).map_err(|_| make_error(i))).collect()
}

pub fn to_index_lists(arrays: &[IndexArray<'_>]) -> PyResult<Vec<Vec<usize>>> {
    arrays.iter().map(to_indices).collect()
}

pub fn to_index_array<'py>(py: Python<'py>, indices: &[usize]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, indices.iter().map(|&i| i as i64))
}

/// Moves column-major `values` into a NumPy array without a copy.
pub fn into_fortran_array<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [usize; 2],
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let array = Array2::from_shape_vec(shape.f(), values);
    Ok(array.map_err(|error| PyValueError::new_err(error.to_string()))?.into_pyarray(py))
}
