use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::enet::{Path, PathSettings, fit_paths};

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn fit_elastic_net_paths<'py>(
    x: FloatMatrix<'py>,
    targets: PyReadonlyArray2<'py, f64>,
    row_sets: Vec<IndexArray<'py>>,
    l1_ratio: f64,
    alphas: Vec<f64>,
    alphas_are_relative: bool,
    fit_intercept: bool,
    max_genes: usize,
    runtime: &Object<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let (py, targets, row_sets) = (runtime.py(), as_matrix(&targets)?, to_index_lists(&row_sets)?);
    let settings =
        PathSettings { l1_ratio, alphas: &alphas, alphas_are_relative, fit_intercept, max_genes };
    let paths = with_float_matrix!(x, |array| {
        let x = as_matrix(array)?;
        run_kernel(runtime, |rt| fit_paths(x, targets, &row_sets, &settings, rt))?
    });
    let to_namespace = |path: Path| {
        namespace!(
            py,
            alphas = path.alphas.into_pyarray(py),
            column_starts = to_index_array(py, &path.column_starts),
            genes = to_index_array(py, &path.genes),
            coefficients = path.coefficients.into_pyarray(py),
            converged = path.converged,
        )
    };
    paths.into_iter().map(to_namespace).collect()
}
