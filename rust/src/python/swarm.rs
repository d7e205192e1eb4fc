use numpy::PyReadonlyArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::convert::*;
use crate::swarm::{self, Budget, Score, SearchSpace, SwarmRun, UpdateRule};

fn convert_subset(py: Python<'_>, genes: Vec<usize>, score: Score) -> PyResult<Object<'_>> {
    namespace!(py, genes = genes, accuracy = score.accuracy, loss = score.loss)
}

#[pyclass(frozen)]
pub struct SubsetEvaluator(swarm::SubsetEvaluator);

#[pymethods]
impl SubsetEvaluator {
    #[new]
    fn new(
        x: PyReadonlyArray2<'_, f32>,
        y: IndexArray<'_>,
        folds: IndexArray<'_>,
        n_hidden: usize,
        ridge: f32,
    ) -> PyResult<Self> {
        let (x, y, folds) = (as_matrix(&x)?, to_indices(&y)?, folds.as_array().to_vec());
        Ok(Self(swarm::SubsetEvaluator::new(x, &y, &folds, n_hidden, ridge)?))
    }

    /// Scores `subsets` with the hidden layer of the run whose seed is `seed`.
    fn score_subsets<'py>(
        &self,
        subsets: Vec<Vec<usize>>,
        seed: u64,
        runtime: &Object<'py>,
    ) -> PyResult<Vec<Object<'py>>> {
        let layer = self.0.build_layer(self.0.n_genes(), seed)?;
        let scores = run_kernel(runtime, |rt| self.0.score_subsets(&layer, &subsets, rt))?;
        let scored = subsets.into_iter().zip(scores);
        scored.map(|(genes, score)| convert_subset(runtime.py(), genes, score)).collect()
    }

    #[expect(clippy::too_many_arguments)]
    fn run_swarms<'py>(
        &self,
        update_rule: &str,
        gcs: Vec<f32>,
        clusters: Vec<Vec<usize>>,
        n_fixed: usize,
        initial_size: usize,
        max_size: usize,
        gene_cost: f64,
        n_particles: usize,
        n_iterations: usize,
        target_fitness: f64,
        seeds: Vec<u64>,
        runtime: &Object<'py>,
    ) -> PyResult<Vec<Object<'py>>> {
        let update_rule = match update_rule {
            "sigmoid" => UpdateRule::Sigmoid,
            "continuous" => UpdateRule::Continuous,
            "modified" => UpdateRule::Modified,
            name => return Err(PyValueError::new_err(format!("unknown update_rule {name:?}"))),
        };
        let space =
            SearchSpace { update_rule, gcs, clusters, n_fixed, max_size, initial_size, gene_cost };
        let (py, budget) = (runtime.py(), Budget { n_particles, n_iterations, target_fitness });
        let runs =
            run_kernel(runtime, |rt| swarm::run_swarms(&self.0, &space, budget, &seeds, rt))?;
        let to_namespace = |run: SwarmRun| {
            let archive = run.archive.into_iter().map(|s| convert_subset(py, s.genes, s.score));
            namespace!(
                py,
                best = convert_subset(py, run.best.genes, run.best.score)?,
                archive = archive.collect::<PyResult<Vec<_>>>()?,
                fitness_history = run.fitness_history,
                accuracy_history = run.accuracy_history,
            )
        };
        runs.into_iter().map(to_namespace).collect()
    }
}
