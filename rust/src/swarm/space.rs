use std::collections::BTreeMap;

use super::dataset::Score;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subset {
    /// In ascending order.
    pub genes: Vec<usize>,
    pub score: Score,
}

/// The rule that maps a velocity to a position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UpdateRule {
    /// Binary PSO: a bit is set with probability `sigmoid(v)`.
    Sigmoid,
    /// Standard PSO on the unit cube.
    Continuous,
    /// Han et al.: `|v|` and GCS determine whether a bit is kept or copied from a best position.
    Modified,
}

/// The constraints on subsets, and the parameters that guide the search.
pub struct SearchSpace {
    pub update_rule: UpdateRule,
    /// Each gene's GCS minus the mean GCS. All zero for variants without GCS.
    pub gcs: Vec<f32>,
    /// The genes of each cluster, excluding fixed genes.
    pub clusters: Vec<Vec<usize>>,
    /// The first `n_fixed` genes are in every subset.
    pub n_fixed: usize,
    pub max_size: usize,
    /// The maximum size of an initial subset.
    pub initial_size: usize,
    /// The fitness penalty per gene, in percentage points of accuracy.
    pub gene_cost: f64,
}

impl SearchSpace {
    pub fn compute_fitness(&self, subset: &Subset) -> f64 {
        100.0 * subset.score.accuracy - self.gene_cost * subset.genes.len() as f64
    }

    /// Whether `a` ranks above `b`. Ties in fitness are broken by loss, then by gene indices.
    pub fn is_better(&self, a: &Subset, b: &Subset) -> bool {
        (self.compute_fitness(a), b.score.loss, &b.genes)
            > (self.compute_fitness(b), a.score.loss, &a.genes)
    }

    /// Stores `subset` if it is the best of its size.
    pub fn update_archive(&self, subset: &Subset, archive: &mut BTreeMap<usize, Subset>) {
        if archive.get(&subset.genes.len()).is_none_or(|best| self.is_better(subset, best)) {
            archive.insert(subset.genes.len(), subset.clone());
        }
    }

    pub fn min_size(&self) -> usize {
        self.n_fixed.max(1)
    }

    pub fn select_by_gcs(&self, a: usize, b: usize) -> usize {
        if self.gcs[b] > self.gcs[a] { b } else { a }
    }
}
