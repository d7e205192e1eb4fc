use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::compact::{GeneSequence, Nuisance, SearchOptions, select_sequences};

#[pyfunction]
#[pyo3(signature = (x, y, row_sets, include, n_genes, runtime, is_linear=None, nuisance=None))]
#[expect(clippy::too_many_arguments)]
pub fn select_compact_sequences<'py>(
    x: PyReadonlyArray2<'py, f32>,
    y: IndexArray<'py>,
    row_sets: Vec<IndexArray<'py>>,
    include: IndexArray<'py>,
    n_genes: usize,
    runtime: &Object<'py>,
    is_linear: Option<PyReadonlyArray1<'py, bool>>,
    nuisance: Option<(PyReadonlyArray1<'py, f32>, PyReadonlyArray2<'py, f32>)>,
) -> PyResult<Vec<Object<'py>>> {
    let (x, y, include) = (as_matrix(&x)?, to_indices(&y)?, to_indices(&include)?);
    let (py, row_sets) = (runtime.py(), to_index_lists(&row_sets)?);
    let is_linear = is_linear.as_ref().map(|mask| mask.as_slice()).transpose()?;
    let nuisance = match &nuisance {
        Some((variances, factor)) => {
            Some(Nuisance { variances: variances.as_slice()?, factor: factor.as_array() })
        }
        None => None,
    };
    let options = SearchOptions { include: &include, n_genes, is_linear, nuisance };
    let sequences = run_kernel(runtime, |rt| select_sequences(x, &y, &row_sets, options, rt))?;
    let to_namespace = |GeneSequence { genes, saturations }| {
        let coefficients = saturations.iter().map(|s| f64::from(s.coefficient));
        namespace!(
            py,
            genes = to_index_array(py, &genes),
            centres = PyArray1::from_iter(py, saturations.iter().map(|s| f64::from(s.centre))),
            saturation_coefficients = PyArray1::from_iter(py, coefficients),
        )
    };
    sequences.into_iter().map(to_namespace).collect()
}
