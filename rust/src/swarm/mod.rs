//! Particle swarm search for a small gene subset on which an ELM cross-validates well
//! (Han, Sun and Ling, 2014).

mod batch;
mod dataset;
mod evaluator;
mod particle;
mod space;
mod tiles;

use std::collections::{BTreeMap, HashMap};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use dataset::PackedLayer;
pub use dataset::{MAX_HIDDEN_NODES, Score};
pub use evaluator::SubsetEvaluator;
use particle::{Particle, ParticleState};
pub use space::{SearchSpace, Subset, UpdateRule};

use crate::matrix::check_length;
use crate::{Result, Runtime, ensure};

const INITIAL_INERTIA: f32 = 1.2;
const FINAL_INERTIA: f32 = 0.4;
/// Attempts to mutate a particle whose subset has already been scored.
const MAX_MUTATIONS: usize = 3;

/// The size and stopping criteria of a run.
#[derive(Clone, Copy)]
pub struct Budget {
    pub n_particles: usize,
    pub n_iterations: usize,
    pub target_fitness: f64,
}

pub struct SwarmRun {
    pub best: Subset,
    /// The best subset of each size, in ascending order from the minimum valid size.
    pub archive: Vec<Subset>,
    /// The fitness and accuracy of the best subset after each completed iteration.
    pub fitness_history: Vec<f64>,
    pub accuracy_history: Vec<f64>,
}

/// One independent run for each seed, which also generates that run's hidden layer.
pub fn run_swarms(
    evaluator: &SubsetEvaluator,
    space: &SearchSpace,
    budget: Budget,
    seeds: &[u64],
    runtime: &Runtime,
) -> Result<Vec<SwarmRun>> {
    let n_genes = evaluator.n_genes();
    check_length("gcs", &space.gcs, n_genes)?;
    ensure!(space.gcs.iter().all(|gcs| gcs.is_finite()), "gcs must be finite");
    let sizes = [space.min_size(), space.initial_size, space.max_size, n_genes];
    ensure!(sizes.is_sorted(), "[n_fixed, initial_size, max_size, n_genes] is unsorted: {sizes:?}");
    let free = space.n_fixed..n_genes;
    ensure!(space.clusters.iter().flatten().all(|j| free.contains(j)), "clusters exceed {free:?}");
    ensure!(space.gene_cost >= 0.0, "gene_cost must be >= 0, not {}", space.gene_cost);
    ensure!(budget.n_particles > 0 && budget.n_iterations > 0, "n_particles or n_iterations is 0");
    runtime.map(seeds, |&seed| run_swarm(evaluator, space, budget, seed, runtime))
}

fn run_swarm(
    evaluator: &SubsetEvaluator,
    space: &SearchSpace,
    budget: Budget,
    seed: u64,
    runtime: &Runtime,
) -> Result<SwarmRun> {
    let layer = evaluator.build_layer(space.max_size, seed)?;
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(!seed);
    let min_size = (space.n_fixed + space.clusters.len()).clamp(1, space.max_size);
    let mut particles = Vec::new();
    for _ in 0..budget.n_particles {
        runtime.check_cancelled()?;
        let size = rng.random_range(min_size..=min_size.max(space.initial_size));
        particles.push(Particle::new(space, size, rng));
    }
    let mut scores: HashMap<Vec<usize>, Score> = HashMap::new();
    let mut archive: BTreeMap<usize, Subset> = BTreeMap::new();
    let (mut global_best, mut history) = (ParticleState::default(), Vec::new());

    for iteration in 0..budget.n_iterations {
        runtime.check_cancelled()?;
        let progress = iteration as f32 / (budget.n_iterations - 1).max(1) as f32;
        let inertia = INITIAL_INERTIA + progress * (FINAL_INERTIA - INITIAL_INERTIA);
        let mut unscored = Vec::new();
        for particle in &mut particles {
            if iteration > 0 {
                particle.update_position(&global_best.position, inertia, rng);
            }
            for n_mutations in 0..=MAX_MUTATIONS {
                if !scores.contains_key(&particle.current.subset.genes) {
                    scores.insert(particle.current.subset.genes.clone(), Score::default());
                    unscored.push(particle.current.subset.genes.clone());
                    break;
                } else if iteration > 0 && n_mutations < MAX_MUTATIONS {
                    particle.mutate_subset(rng);
                }
            }
        }
        unscored.sort_by_key(Vec::len);
        let new_scores = evaluator.score_subsets(&layer, &unscored, runtime)?;
        scores.extend(unscored.into_iter().zip(new_scores));

        for Particle { current, best, .. } in &mut particles {
            current.subset.score = scores[&current.subset.genes];
            for incumbent in [best, &mut global_best] {
                let is_unset = incumbent.position.is_empty();
                if is_unset || space.is_better(&current.subset, &incumbent.subset) {
                    incumbent.clone_from(current);
                }
            }
            space.update_archive(&current.subset, &mut archive);
        }
        let fitness = space.compute_fitness(&global_best.subset);
        history.push((fitness, global_best.subset.score.accuracy));
        if fitness >= budget.target_fitness {
            break;
        }
    }
    for subset in prune_subset(&global_best.subset, evaluator, &layer, space, runtime)? {
        space.update_archive(&subset, &mut archive);
    }
    let archive = archive.into_values().collect();
    let (fitness_history, accuracy_history) = history.into_iter().unzip();
    Ok(SwarmRun { best: global_best.subset, archive, fitness_history, accuracy_history })
}

/// Nested subsets of `subset` down to the minimum valid size, which the swarm may not visit. Each
/// step removes the eighth of the genes, at least one, whose removal gives the lowest loss.
fn prune_subset(
    subset: &Subset,
    evaluator: &SubsetEvaluator,
    layer: &PackedLayer,
    space: &SearchSpace,
    runtime: &Runtime,
) -> Result<Vec<Subset>> {
    let (mut genes, mut subsets) = (subset.genes.clone(), Vec::new());
    while genes.len() > space.min_size() {
        let free = space.n_fixed..genes.len();
        let candidates: Vec<_> =
            free.clone().map(|k| [&genes[..k], &genes[k + 1..]].concat()).collect();
        let scores = evaluator.score_subsets(layer, &candidates, runtime)?;
        let mut losses: Vec<_> = scores.iter().zip(genes.split_off(space.n_fixed)).collect();
        losses.sort_by(|a, b| a.0.loss.total_cmp(&b.0.loss).then(b.1.cmp(&a.1)));
        genes.extend(losses[(free.len() / 8).max(1)..].iter().map(|&(_, gene)| gene));
        genes.sort_unstable();
        subsets.push(genes.clone());
    }
    let scores = evaluator.score_subsets(layer, &subsets, runtime)?;
    Ok(subsets.into_iter().zip(scores).map(|(genes, score)| Subset { genes, score }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    const BUDGET: Budget = Budget { n_particles: 20, n_iterations: 15, target_fitness: 100.0 };

    /// Thirty noise genes, except that gene 7 separates the classes.
    fn make_evaluator() -> SubsetEvaluator {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let classes: Vec<usize> = (0..40).map(|i| i % 2).collect();
        let mut value =
            |i: usize| rng.random_range(-1.0..1.0) + f32::from(i / 40 == 7 && i % 2 == 1) * 4.0;
        let values: Vec<f32> = (0..40 * 30).map(&mut value).collect();
        let folds: Vec<i64> = (0..40).map(|i| i % 5).collect();
        let x = Matrix::new(&values, 40, 30).unwrap();
        SubsetEvaluator::new(x, &classes, &folds, 10, 1e-3).unwrap()
    }

    #[test]
    fn every_update_rule_selects_the_marker_within_constraints() {
        for update_rule in [UpdateRule::Sigmoid, UpdateRule::Continuous, UpdateRule::Modified] {
            let space = SearchSpace {
                update_rule,
                gcs: vec![0.0; 30],
                clusters: vec![],
                n_fixed: 2,
                max_size: 6,
                initial_size: 6,
                gene_cost: 1.0,
            };
            let runs = run_swarms(&make_evaluator(), &space, BUDGET, &[1], &Runtime::serial());
            let run = &runs.unwrap()[0];
            assert_eq!(run.best.genes, [0, 1, 7], "{update_rule:?}");
            assert!(run.archive.iter().all(|s| s.genes.len() <= 6 && s.genes[..2] == [0, 1]));
        }
    }

    #[test]
    fn score_is_independent_of_other_subsets_in_the_batch() {
        let (evaluator, runtime) = (make_evaluator(), Runtime::serial());
        let layer = evaluator.build_layer(6, 0).unwrap();
        let single = evaluator.score_subsets(&layer, &[vec![3, 7]], &runtime).unwrap();
        let batched =
            evaluator.score_subsets(&layer, &[vec![1, 2, 4, 5, 9], vec![3, 7]], &runtime).unwrap();
        assert_eq!(single[0], batched[1]);
    }
}
