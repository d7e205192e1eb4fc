use genesel::Matrix;
use genesel::swarm::{self, Budget, SearchSpace, SubsetEvaluator, UpdateRule};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    let budget = Budget { n_particles: 50, n_iterations: 40, target_fitness: f64::INFINITY };
    let space = SearchSpace {
        update_rule: UpdateRule::Modified,
        gcs: vec![0.0; 100],
        clusters: Vec::new(),
        n_fixed: 0,
        max_size: 100,
        initial_size: 20,
        gene_cost: 1.0,
    };
    for (n_samples, n_classes) in [(62, 2), (203, 5)] {
        let (values, classes) = generate_cohort(n_samples, 100, n_classes);
        let x = Matrix::new(&values, n_samples, 100).unwrap();
        let folds: Vec<i64> = (0..n_samples).map(|i| (5 * i / n_samples) as i64).collect();
        let evaluator = SubsetEvaluator::new(x, &classes, &folds, 50, 0.005).unwrap();
        measure(criterion, &format!("swarm/search {n_samples} samples"), |rt| {
            swarm::run_swarms(&evaluator, &space, budget, &[0], rt)
        });
    }
}
