use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::*;
use crate::svm::{self, BestGridPoint, Candidate, Folds, Grid, RfeSettings, Svm, SvmProblem};

type BoolArray<'py> = PyReadonlyArray1<'py, bool>;

fn to_mask(array: &BoolArray<'_>) -> Vec<bool> {
    array.as_array().to_vec()
}

fn to_folds(n_samples: usize, splits: &[(IndexArray<'_>, IndexArray<'_>)]) -> PyResult<Folds> {
    let splits = splits.iter().map(|(train, test)| Ok((to_indices(train)?, to_indices(test)?)));
    Ok(Folds::new(n_samples, splits.collect::<PyResult<_>>()?)?)
}

#[pyfunction]
pub fn compute_svm_decision_grid<'py>(
    x: PyReadonlyArray2<'py, f32>,
    is_positive: BoolArray<'py>,
    splits: Vec<(IndexArray<'py>, IndexArray<'py>)>,
    c_values: Vec<f64>,
    gammas: Vec<f64>,
    runtime: &Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, x, is_positive) = (runtime.py(), as_matrix(&x)?, to_mask(&is_positive));
    let (grid, folds) = (Grid::new(&c_values, &gammas)?, to_folds(x.n_rows(), &splits)?);
    let (values, converged) =
        run_kernel(runtime, |rt| svm::compute_decision_grid(x, &is_positive, &folds, grid, rt))?;
    namespace!(py, decision_values = values.into_pyarray(py), converged = converged)
}

#[pyfunction]
pub fn tune_svms<'py>(
    x: PyReadonlyArray2<'py, f32>,
    rows: IndexArray<'py>,
    candidates: Vec<(Vec<IndexArray<'py>>, Vec<BoolArray<'py>>)>,
    splits: Vec<(IndexArray<'py>, IndexArray<'py>)>,
    c_values: Vec<f64>,
    gammas: Vec<f64>,
    runtime: &Object<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let (py, x, rows) = (runtime.py(), as_matrix(&x)?, to_indices(&rows)?);
    let (grid, folds) = (Grid::new(&c_values, &gammas)?, to_folds(rows.len(), &splits)?);
    let candidates = candidates.iter().map(|(cols, targets)| {
        let targets = targets.iter().map(to_mask).collect();
        Ok(Candidate { cols: to_index_lists(cols)?, targets })
    });
    let candidates = candidates.collect::<PyResult<Vec<_>>>()?;
    let points = run_kernel(runtime, |rt| svm::tune_svms(x, &rows, &candidates, &folds, grid, rt))?;
    let to_namespace = |point: BestGridPoint| {
        namespace!(
            py,
            c = point.c,
            gamma = point.gamma,
            error = point.error,
            loss = point.loss,
            decision_values = point.decision_values.into_pyarray(py),
            converged = point.converged,
        )
    };
    points.into_iter().flatten().map(to_namespace).collect()
}

#[pyfunction]
pub fn fit_svms<'py>(
    x: PyReadonlyArray2<'py, f32>,
    columns: IndexArray<'py>,
    problems: Vec<(BoolArray<'py>, f64, f64)>,
    runtime: &Object<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let (py, x, cols) = (runtime.py(), as_matrix(&x)?, to_indices(&columns)?);
    let to_problem = |(mask, c, gamma)| SvmProblem { is_positive: to_mask(&mask), c, gamma };
    let problems: Vec<_> = problems.into_iter().map(to_problem).collect();
    let svms = run_kernel(runtime, |rt| svm::fit_svms(x, &cols, &problems, rt))?;
    let to_namespace = |Svm { weights, bias, converged }| {
        namespace!(py, weights = weights.into_pyarray(py), bias = bias, converged = converged)
    };
    svms.into_iter().map(to_namespace).collect()
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn rank_by_svm_rfe<'py>(
    x: PyReadonlyArray2<'py, f32>,
    label_sets: Vec<Vec<Vec<f32>>>,
    include: IndexArray<'py>,
    c: f64,
    genes_per_step: usize,
    fraction_per_step: f64,
    halving_limit: usize,
    runtime: &Object<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let (py, x, include) = (runtime.py(), as_matrix(&x)?, to_indices(&include)?);
    let settings = RfeSettings { c, genes_per_step, fraction_per_step, halving_limit };
    let rankings = run_kernel(runtime, |rt| {
        rt.map(&label_sets, |labels| svm::rank_by_rfe(x, labels, &include, settings, rt))
    })?;
    let to_namespace = |(genes, converged): (Vec<usize>, bool)| {
        namespace!(py, genes = to_index_array(py, &genes), converged = converged)
    };
    rankings.into_iter().map(to_namespace).collect()
}
