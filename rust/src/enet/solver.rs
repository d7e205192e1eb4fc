//! An active-set Newton method for one penalty, restricted to a pool of genes.

use super::active_set::{ActiveGene, ActiveSet, dot};
use super::design::{Design, Element, correlate_genes};
use crate::simd::axpy;
use crate::{Result, Runtime};

/// The duality gap at which a solution is accepted, relative to its objective.
const TOLERANCE: f64 = 5e-7;
/// Iterations without progress after which rounding error is assumed to prevent convergence.
const MAX_STALLED_ITERATIONS: usize = 8;
const MAX_ITERATIONS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Penalty {
    pub l1: f64,
    pub l2: f64,
}

pub struct Solver<'a, T> {
    design: &'a Design<'a, T>,
    target: Vec<f64>,
    pub active_set: ActiveSet<'a, T>,
    pub residual: Vec<f64>,
    /// The genes that may become active, including all active genes.
    pub pool: Vec<usize>,
    /// `columnᵀresidual / n` by gene, up to date for the pool.
    correlation: Vec<f64>,
    /// For each gene of the pool, the derivative of its correlation with respect to `l1`.
    slopes: Vec<f64>,
    last_l1: f64,
}

impl<'a, T: Element> Solver<'a, T> {
    /// Starts from zero coefficients. `target` is already projected.
    pub fn new(design: &'a Design<'a, T>, target: Vec<f64>, runtime: &'a Runtime<'a>) -> Self {
        Self {
            design,
            residual: target.clone(),
            target,
            active_set: ActiveSet::new(design, runtime),
            pool: vec![],
            correlation: vec![0.0; design.x.n_cols()],
            slopes: vec![],
            last_l1: 0.0,
        }
    }

    /// Sets the pool's genes and slopes. The current coefficients are the solution for `l1`.
    pub fn set_pool(&mut self, pool: impl Iterator<Item = (usize, f64)>, l1: f64) {
        (self.pool, self.slopes) = pool.unzip();
        self.last_l1 = l1;
        self.update_residual();
    }

    fn update_residual(&mut self) {
        let weights: Vec<_> = self.active_set.entries.iter().map(|e| -e.coefficient).collect();
        self.residual = self.design.combine_genes(&self.active_set.genes(), &weights);
        axpy(&mut self.residual, 1.0, &self.target);
        let correlations = correlate_genes(self.design, &self.pool, &self.residual);
        for (&gene, c) in self.pool.iter().zip(correlations) {
            self.correlation[gene] = c;
        }
    }

    /// Optimises within the pool, and returns whether the duality gap is within `TOLERANCE`.
    pub fn solve(&mut self, penalty: Penalty) -> Result<bool> {
        self.active_set.refactorise_if_stale(penalty.l2)?;
        let start: Vec<f64> = self.pool.iter().map(|&gene| self.correlation[gene]).collect();
        let shift = penalty.l1 - self.last_l1;
        let (mut monotone, mut n_stalled, mut converged) = (false, 0, false);
        let mut objective = self.compute_objective(penalty);
        for iteration in 0..MAX_ITERATIONS {
            let previous = self.active_set.entries.clone();
            self.activate_violators(penalty.l1, if iteration == 0 { shift } else { 0.0 })?;
            self.take_newton_steps(penalty, objective, monotone)?;
            self.update_residual();
            let new_objective = self.compute_objective(penalty);
            if new_objective <= objective * (1.0 + 1e-12) {
                converged = self.compute_duality_gap(penalty) <= TOLERANCE * new_objective;
                n_stalled += usize::from(new_objective >= objective * (1.0 - 1e-13));
                objective = new_objective;
            } else {
                self.active_set.restore(&previous)?;
                self.update_residual();
                n_stalled += 1;
            }
            monotone |= n_stalled > 0;
            if converged || n_stalled > MAX_STALLED_ITERATIONS {
                break;
            }
        }
        if shift != 0.0 {
            for ((slope, &gene), start) in self.slopes.iter_mut().zip(&self.pool).zip(start) {
                *slope = (self.correlation[gene] - start) / shift;
            }
        }
        self.last_l1 = penalty.l1;
        Ok(converged)
    }

    /// Activates the genes with the largest predicted violations after `l1` changes by `shift`.
    fn activate_violators(&mut self, l1: f64, shift: f64) -> Result<()> {
        let mut entering: Vec<(usize, f64)> = (self.pool.iter().zip(&self.slopes))
            .map(|(&gene, slope)| (gene, self.correlation[gene] + shift * slope))
            .filter(|&(gene, predicted)| predicted.abs() > l1 && !self.active_set.is_active[gene])
            .collect();
        entering.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        // Correlated genes violate the bound together, and activating a few resolves the others.
        entering.truncate(8 + self.active_set.entries.len() / 8);
        let to_entry = |(gene, c)| ActiveGene { gene, coefficient: 0.0, sign: f64::signum(c) };
        self.active_set.add(&entering.into_iter().map(to_entry).collect::<Vec<_>>())
    }

    /// Takes Newton steps and removes genes whose sign changes, until a full step changes no sign.
    ///
    /// A `monotone` step stops at the first sign change, so it cannot increase the objective.
    /// Otherwise all such genes are removed together, which usually succeeds in far fewer steps.
    fn take_newton_steps(
        &mut self,
        penalty: Penalty,
        objective: f64,
        monotone: bool,
    ) -> Result<()> {
        let Penalty { l1, l2 } = penalty;
        let mut gradient: Vec<f64> = (self.active_set.entries.iter())
            .map(|entry| self.correlation[entry.gene] - l1 * entry.sign - l2 * entry.coefficient)
            .collect();
        // Either squared gradient norm satisfies one of the bounds in `compute_duality_gap`.
        let max_squared_norm = (TOLERANCE * objective * l2).max((0.1 * TOLERANCE * l1).powi(2));
        loop {
            let mut new_gradient = gradient.clone();
            let tolerance = if monotone { 0.0 } else { max_squared_norm };
            let step = self.active_set.solve_hessian(&mut new_gradient, l2, tolerance)?;
            // The fraction of the step at which each coefficient reaches zero.
            let find_limit = |(entry, &step): (&ActiveGene, &f64)| {
                if step * entry.sign < 0.0 { (entry.coefficient / step).abs() } else { f64::MAX }
            };
            let limits: Vec<_> =
                self.active_set.entries.iter().zip(&step).map(find_limit).collect();
            let length = if monotone { limits.iter().copied().fold(1.0, f64::min) } else { 1.0 };
            for (i, entry) in self.active_set.entries.iter_mut().enumerate() {
                entry.coefficient += length * step[i];
                gradient[i] += length * (new_gradient[i] - gradient[i]);
            }
            let (mut removed, mut overshoots) = (vec![], vec![]);
            for index in (0..limits.len()).rev().filter(|&i| limits[i] <= length) {
                removed.push(self.active_set.entries[index].gene);
                overshoots.push(self.active_set.entries[index].coefficient);
                self.active_set.remove(index);
                gradient.remove(index);
            }
            if removed.is_empty() {
                return Ok(());
            }
            if !monotone {
                let residual_change = self.design.combine_genes(&removed, &overshoots);
                let genes = self.active_set.genes();
                axpy(&mut gradient, 1.0, &correlate_genes(self.design, &genes, &residual_change));
            }
        }
    }

    fn compute_loss(&self) -> f64 {
        dot(&self.residual, &self.residual) / (2.0 * self.design.n)
    }

    fn compute_objective(&self, Penalty { l1, l2 }: Penalty) -> f64 {
        let cost =
            |e: &ActiveGene| l1 * e.coefficient.abs() + 0.5 * l2 * e.coefficient * e.coefficient;
        self.compute_loss() + self.active_set.entries.iter().map(cost).sum::<f64>()
    }

    /// An upper bound of the suboptimality: the duality gap at the dual point `s·residual / n`.
    ///
    /// `s = 1` is exact at the optimum if `l2 > 0`. The lasso needs the `s` that scales every
    /// correlation to at most `l1`.
    fn compute_duality_gap(&self, penalty: Penalty) -> f64 {
        let (mut max_correlation, mut excess) = (penalty.l1, 0.0);
        for &gene in &self.pool {
            let magnitude = self.correlation[gene].abs();
            max_correlation = max_correlation.max(magnitude);
            excess += (magnitude - penalty.l1).max(0.0).powi(2);
        }
        let explained: f64 =
            self.active_set.entries.iter().map(|e| e.coefficient * self.correlation[e.gene]).sum();
        let (loss, objective) = (self.compute_loss(), self.compute_objective(penalty));
        let gap_at = |s: f64| objective + s * (s - 2.0) * loss - s * explained;
        gap_at(penalty.l1 / max_correlation).min(gap_at(1.0) + excess / (2.0 * penalty.l2))
    }
}
