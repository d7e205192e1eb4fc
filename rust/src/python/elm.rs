use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::elm::{self, ElmFit, HiddenLayer, Labels};

#[pyfunction]
pub fn generate_elm_layer(
    py: Python<'_>,
    n_genes: usize,
    n_hidden: usize,
    seed: u64,
) -> PyResult<Object<'_>> {
    let layer = HiddenLayer::new(n_genes, n_hidden, seed)?;
    let weights = py.detach(|| layer.generate_weights());
    let weights = into_fortran_array(py, weights, [n_hidden, n_genes])?;
    namespace!(py, weights = weights, biases = layer.generate_biases().into_pyarray(py))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn fit_elm<'py>(
    x: PyReadonlyArray2<'py, f32>,
    y: IndexArray<'py>,
    class_weights: Vec<f64>,
    folds: IndexArray<'py>,
    n_hidden: usize,
    ridges: Vec<f64>,
    seed: u64,
    runtime: &Object<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let (x, classes, folds) = (as_matrix(&x)?, to_indices(&y)?, folds.as_array().to_vec());
    let labels = Labels { classes: &classes, class_weights: &class_weights };
    let (py, layer) = (runtime.py(), HiddenLayer::new(x.n_cols(), n_hidden, seed)?);
    let fits = run_kernel(runtime, |rt| elm::fit_elm(x, labels, &folds, &layer, &ridges, rt))?;
    let to_namespace = |fit: ElmFit| {
        namespace!(
            py,
            output_weights = fit.output_weights.into_pyarray(py),
            validation_outputs = fit.validation_outputs.into_pyarray(py),
        )
    };
    fits.into_iter().map(to_namespace).collect()
}

#[pyfunction]
pub fn compute_gcs_scores<'py>(
    x: PyReadonlyArray2<'py, f32>,
    y: IndexArray<'py>,
    class_weights: Vec<f64>,
    n_hidden: usize,
    ridge: f64,
    seeds: Vec<u64>,
    runtime: &Object<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (x, classes) = (as_matrix(&x)?, to_indices(&y)?);
    let labels = Labels { classes: &classes, class_weights: &class_weights };
    let scores =
        run_kernel(runtime, |rt| elm::compute_gcs_scores(x, labels, n_hidden, ridge, &seeds, rt))?;
    Ok(scores.into_pyarray(runtime.py()))
}
