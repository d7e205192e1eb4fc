//! The active genes and their signs. With both fixed, the objective is quadratic with Hessian
//! `G + l2·I`, where `G` is the Gram matrix of the active columns divided by `n`.

use super::design::{Design, Element, correlate_genes, multiply_lanes};
use crate::linalg::{Cholesky, LANES};
use crate::simd::{axpy, sum_by};
use crate::{Result, Runtime, vectorised};

/// The factor is rebuilt when its ridge and `l2` differ by more than this ratio, which therefore
/// bounds the condition number of the preconditioned system.
const STALE_RATIO: f64 = 1.5;
/// The minimum ridge, relative to a gene's mean square. It regularises collinear genes.
const JITTER: f64 = 1e-11;

#[derive(Clone, Copy)]
pub struct ActiveGene {
    pub gene: usize,
    pub coefficient: f64,
    pub sign: f64,
}

pub struct ActiveSet<'a, T> {
    design: &'a Design<'a, T>,
    runtime: &'a Runtime<'a>,
    pub entries: Vec<ActiveGene>,
    pub is_active: Vec<bool>,
    jitters: Vec<f64>,
    /// The factor of `G + factor_ridge·I`. `None` when active genes far outnumber samples: the
    /// Hessian then has few distinct eigenvalues, and unpreconditioned iterations are faster.
    factor: Option<Cholesky>,
    factor_ridge: f64,
}

impl<'a, T: Element> ActiveSet<'a, T> {
    pub fn new(design: &'a Design<'a, T>, runtime: &'a Runtime<'a>) -> Self {
        let (is_active, factor) = (vec![false; design.x.n_cols()], Some(Cholesky::default()));
        let (entries, jitters) = Default::default();
        Self { design, runtime, entries, is_active, jitters, factor, factor_ridge: 0.0 }
    }

    pub fn genes(&self) -> Vec<usize> {
        self.entries.iter().map(|entry| entry.gene).collect()
    }

    /// Ensures that the factor is a good preconditioner for `l2` and slightly smaller values.
    pub fn refactorise_if_stale(&mut self, l2: f64) -> Result<()> {
        if self.factor_ridge <= l2 * STALE_RATIO && self.factor_ridge >= l2 / (2.0 * STALE_RATIO) {
            return Ok(());
        }
        self.factor_ridge = l2 / STALE_RATIO;
        self.factor = Some(Cholesky::default());
        self.jitters.clear();
        // Small coefficients are the most likely to be removed, which is cheapest at the end.
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by(|a, b| b.coefficient.abs().total_cmp(&a.coefficient.abs()));
        self.add(&entries)
    }

    pub fn add(&mut self, entering: &[ActiveGene]) -> Result<()> {
        let design = self.design;
        if self.entries.len() + entering.len() > (2 * design.n as usize).max(512) {
            self.factor = None;
        }
        for batch in entering.chunks(LANES) {
            self.runtime.check_cancelled()?;
            let mut columns = Vec::with_capacity(LANES);
            let mut ridges = Vec::with_capacity(LANES);
            for &entry in batch {
                let column = design.combine_genes(&[entry.gene], &[1.0]);
                let jitter = JITTER * vectorised!(sum_by(&column, |v| v * v)) / design.n;
                self.is_active[entry.gene] = true;
                self.entries.push(entry);
                self.jitters.push(jitter);
                ridges.push(jitter.max(self.factor_ridge));
                columns.push((column, design.n.recip()));
            }
            if let Some(factor) = &mut self.factor {
                let genes: Vec<usize> = self.entries.iter().map(|entry| entry.gene).collect();
                let block = design.interleave_vectors(&columns);
                factor.append(&mut multiply_lanes(design.x, &genes, &block), &ridges);
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, index: usize) {
        self.is_active[self.entries.remove(index).gene] = false;
        self.jitters.remove(index);
        if let Some(factor) = &mut self.factor {
            factor.remove(index);
        }
    }

    /// Restores the active set to `snapshot`.
    pub fn restore(&mut self, snapshot: &[ActiveGene]) -> Result<()> {
        let mut snapshot = snapshot.to_vec();
        snapshot.sort_by_key(|entry| entry.gene);
        for index in (0..self.entries.len()).rev() {
            match snapshot.binary_search_by_key(&self.entries[index].gene, |entry| entry.gene) {
                Ok(snapshot_index) => self.entries[index] = snapshot[snapshot_index],
                Err(_) => self.remove(index),
            }
        }
        snapshot.retain(|entry| !self.is_active[entry.gene]);
        self.add(&snapshot)
    }

    /// Solves `(G + l2·I)·step = rhs` by conjugate gradients, until the squared norm of the
    /// residual is at most `tolerance`. The residual is left in `rhs`.
    pub fn solve_hessian(&self, rhs: &mut [f64], l2: f64, tolerance: f64) -> Result<Vec<f64>> {
        let genes = self.genes();
        let mut step = vec![0.0; genes.len()];
        let (mut direction, mut hessian_direction) = (step.clone(), step.clone());
        let mut previous_rho = f64::INFINITY;
        for _ in 0..if self.factor.is_some() { 20 } else { 100 + 4 * self.design.n as usize } {
            self.runtime.check_cancelled()?;
            let mut z = rhs.to_vec();
            // With a factor `M`, the Hessian times `z` follows from `M·z = rhs` without a product.
            let mut hessian_z = if let Some(factor) = &self.factor {
                factor.solve(&mut z);
                rhs.to_vec()
            } else {
                correlate_genes(self.design, &genes, &self.design.combine_genes(&genes, &z))
            };
            for ((hessian_z, z), &jitter) in hessian_z.iter_mut().zip(&z).zip(&self.jitters) {
                let factored_ridge =
                    self.factor.as_ref().map_or(0.0, |_| jitter.max(self.factor_ridge));
                *hessian_z += (jitter.max(l2) - factored_ridge) * z;
            }
            let rho = dot(rhs, &z);
            axpy(&mut z, rho / previous_rho, &direction);
            axpy(&mut hessian_z, rho / previous_rho, &hessian_direction);
            (direction, hessian_direction, previous_rho) = (z, hessian_z, rho);
            let length = rho / dot(&direction, &hessian_direction);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            axpy(&mut step, length, &direction);
            axpy(rhs, -length, &hessian_direction);
            if dot(rhs, rhs) <= tolerance {
                break;
            }
        }
        Ok(step)
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
