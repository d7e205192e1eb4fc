//! Initialisation, position update and size repair of one particle.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use rand_xoshiro::Xoshiro256PlusPlus as Generator;

use super::space::{SearchSpace, Subset, UpdateRule};
use crate::simd::math::sigmoid;
use crate::vectorised;

/// `c₁` and `c₂`.
const ACCELERATION: f32 = 1.6;
const MAX_VELOCITY: f32 = 6.0;
/// Continuous positions are in [0, 1], so their velocity limit is lower.
const MAX_CONTINUOUS_VELOCITY: f32 = 0.5;
/// `a` in Han et al. Up to this copy score a bit is kept. Up to `(1 + a) / 2` it is copied from the
/// personal best, and above that from the global best.
const COPY_THRESHOLD: f32 = 0.5;
const GLOBAL_THRESHOLD: f32 = (1.0 + COPY_THRESHOLD) / 2.0;

/// A point of the search space. A gene is in the subset if its coordinate exceeds 0.5.
#[derive(Clone, Default)]
pub struct ParticleState {
    pub position: Vec<f32>,
    pub subset: Subset,
}

pub struct Particle<'a> {
    space: &'a SearchSpace,
    pub current: ParticleState,
    pub best: ParticleState,
    velocity: Vec<f32>,
}

impl<'a> Particle<'a> {
    /// A random subset of `size` genes, with one gene per cluster as far as `size` allows.
    pub fn new(space: &'a SearchSpace, size: usize, rng: &mut Generator) -> Self {
        let n_genes = space.gcs.len();
        let mut position = vec![0.0; n_genes];
        let mut velocity: Vec<f32> = (0..n_genes).map(|_| rng.random_range(-1.0..1.0)).collect();
        if space.update_rule == UpdateRule::Sigmoid {
            // Zero-mean velocities would select half of the pool in the first step.
            let fraction = size as f32 / n_genes as f32;
            velocity.iter_mut().for_each(|v| *v += fraction.ln());
        }
        if space.update_rule == UpdateRule::Continuous {
            position.fill_with(|| 0.5 * rng.random::<f32>());
            // On average, the first step then adds about `size / 2` genes.
            velocity.iter_mut().for_each(|v| *v *= size as f32 / n_genes as f32);
        }
        position[..space.n_fixed].fill(1.0);
        let subset = Subset { genes: (0..space.n_fixed).collect(), ..Subset::default() };
        let current = ParticleState { position, subset };
        let mut particle = Self { space, current, best: ParticleState::default(), velocity };
        let mut clusters: Vec<&Vec<usize>> = space.clusters.iter().collect();
        clusters.shuffle(rng);
        for cluster in clusters.into_iter().take(size - space.n_fixed) {
            if let (Some(&a), Some(&b)) = (cluster.choose(rng), cluster.choose(rng)) {
                particle.set_membership(space.select_by_gcs(a, b), true);
            }
        }
        while particle.size() < size {
            particle.add_gene(rng);
        }
        particle
    }

    fn size(&self) -> usize {
        self.current.subset.genes.len()
    }

    /// `v ← w·v + c₁·r₁·(pbest − x) + c₂·r₂·(gbest − x)`, followed by the update rule.
    pub fn update_position(&mut self, global_best: &[f32], inertia: f32, rng: &mut Generator) {
        let random_bits: Vec<u64> = global_best.iter().map(|_| rng.next_u64()).collect();
        let (n, update_rule) = (random_bits.len(), self.space.update_rule);
        let (x, v) = (&mut self.current.position[..n], &mut self.velocity[..n]);
        let (personal_best, gcs) = (&self.best.position[..n], &self.space.gcs[..n]);
        vectorised!(for j in 0..n {
            let uniform =
                |shift: u32| ((random_bits[j] >> shift) as i32 & 0x1f_ffff) as f32 / 2_097_152.0;
            let (pbest, gbest) = (personal_best[j], global_best[j]);
            let attraction = uniform(0) * (pbest - x[j]) + uniform(21) * (gbest - x[j]);
            v[j] = (inertia * v[j] + ACCELERATION * attraction).clamp(-MAX_VELOCITY, MAX_VELOCITY);
            x[j] = match update_rule {
                UpdateRule::Sigmoid => f32::from(uniform(42) < sigmoid(v[j])),
                UpdateRule::Continuous => {
                    v[j] = v[j].clamp(-MAX_CONTINUOUS_VELOCITY, MAX_CONTINUOUS_VELOCITY);
                    (x[j] + v[j]).clamp(0.0, 1.0)
                }
                UpdateRule::Modified => {
                    let copy_score = sigmoid(v[j].abs()) + gcs[j];
                    let copied = if copy_score <= GLOBAL_THRESHOLD { pbest } else { gbest };
                    if copy_score <= COPY_THRESHOLD { x[j] } else { copied }
                }
            };
        });
        x[..self.space.n_fixed].fill(1.0);
        let genes = &mut self.current.subset.genes;
        genes.clear();
        genes.extend((0..n).filter(|&j| x[j] > 0.5));
        self.repair_size(rng);
    }

    /// Adds a gene to an empty subset. Truncates one that exceeds `max_size` or cannot improve on
    /// the personal best even at full accuracy, to a random size of at least its size minus 1.
    fn repair_size(&mut self, rng: &mut Generator) {
        if self.size() == 0 {
            self.add_gene(rng);
        }
        let max_gain = 100.0 + 1e-9 - self.space.compute_fitness(&self.best.subset);
        let max_size = ((max_gain / self.space.gene_cost) as usize).min(self.space.max_size);
        if self.size() <= max_size {
            return;
        }
        let min_size = (self.best.subset.genes.len() - 1).max(self.space.min_size());
        let n_retained = rng.random_range(min_size.min(max_size)..=max_size) - self.space.n_fixed;
        let mut retention_score = |gene: usize| match self.space.update_rule {
            UpdateRule::Sigmoid => self.velocity[gene],
            UpdateRule::Continuous => self.current.position[gene],
            UpdateRule::Modified => self.space.gcs[gene] + rng.random::<f32>(),
        };
        let free = self.current.subset.genes.split_off(self.space.n_fixed);
        let mut free: Vec<_> = free.into_iter().map(|j| (retention_score(j), j)).collect();
        free.select_nth_unstable_by(n_retained, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for &(_, gene) in &free[n_retained..] {
            self.set_coordinate(gene, false);
        }
        self.current.subset.genes.extend(free[..n_retained].iter().map(|&(_, gene)| gene));
        self.current.subset.genes.sort_unstable();
    }

    /// Removes, adds or swaps one gene. Copying bits alone cannot reintroduce a lost gene.
    pub fn mutate_subset(&mut self, rng: &mut Generator) {
        let operation = rng.random_range(0..3);
        if operation != 0 || self.size() == self.space.max_size {
            let free = &self.current.subset.genes[self.space.n_fixed..];
            if let (Some(&a), Some(&b)) = (free.choose(rng), free.choose(rng)) {
                self.set_membership(a + b - self.space.select_by_gcs(a, b), false);
            }
        }
        if (operation != 1 || self.size() == 0) && self.size() < self.space.max_size {
            self.add_gene(rng);
        }
    }

    /// Adds the higher-GCS gene of two random unselected genes. At least one must exist.
    fn add_gene(&mut self, rng: &mut Generator) {
        let mut sample_unselected = || loop {
            let gene = rng.random_range(self.space.n_fixed..self.space.gcs.len());
            if self.current.position[gene] <= 0.5 {
                return gene;
            }
        };
        let gene = self.space.select_by_gcs(sample_unselected(), sample_unselected());
        self.set_membership(gene, true);
    }

    fn set_membership(&mut self, gene: usize, is_selected: bool) {
        self.set_coordinate(gene, is_selected);
        let genes = &mut self.current.subset.genes;
        match genes.binary_search(&gene) {
            Ok(index) if !is_selected => drop(genes.remove(index)),
            Err(index) if is_selected => genes.insert(index, gene),
            _ => {}
        }
    }

    fn set_coordinate(&mut self, gene: usize, is_selected: bool) {
        let offset = if self.space.update_rule == UpdateRule::Continuous { 0.25 } else { 0.5 };
        self.current.position[gene] = if is_selected { 0.5 + offset } else { 0.5 - offset };
    }
}
