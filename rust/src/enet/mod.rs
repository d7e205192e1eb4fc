//! The elastic-net path: for each `α`, the `β` that minimises
//! `‖y − Xβ‖² / 2n + α·ρ·‖β‖₁ + α·(1 − ρ)·‖β‖² / 2`, where `ρ` is `l1_ratio`.
//!
//! Consecutive penalties are solved on a small pool of genes. One pass over the matrix then checks
//! their optimality conditions for all other genes, and selects the next pool. After a violation,
//! the path restarts from the first violated penalty.

mod active_set;
mod design;
mod solver;
#[cfg(test)]
mod tests;

use active_set::ActiveGene;
use design::{Design, Element, correlate_genes, multiply_lanes};
use solver::{Penalty, Solver};

use crate::linalg::{LANES, LaneRow};
use crate::{Matrix, Result, Runtime, ensure};

/// A gene enters the pool when its extrapolated correlation reaches this fraction of `l1`.
const POOL_THRESHOLD: f64 = 0.8;
/// Warm starts need this ratio between penalties; larger steps get intermediate penalties.
const MIN_STEP_RATIO: f64 = 0.8;
/// Matrix entries per parallel task.
const VALUES_PER_TASK: usize = 1 << 18;

pub struct PathSettings<'a> {
    pub l1_ratio: f64,
    /// Positive and non-increasing.
    pub alphas: &'a [f64],
    /// Whether `alphas` are fractions of the smallest penalty that selects no gene.
    pub alphas_are_relative: bool,
    pub fit_intercept: bool,
    /// The path ends with the first solution that has at least this many genes.
    pub max_genes: usize,
}

/// The solutions as a genes × alphas matrix in compressed sparse column form.
#[derive(Default)]
pub struct Path {
    pub alphas: Vec<f64>,
    pub column_starts: Vec<usize>,
    pub genes: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub converged: bool,
}

impl Path {
    fn push(&mut self, alpha: f64, entries: &[ActiveGene]) {
        let nonzero = entries.iter().filter(|entry| entry.coefficient != 0.0);
        self.genes.extend(nonzero.clone().map(|entry| entry.gene));
        self.coefficients.extend(nonzero.map(|entry| entry.coefficient));
        self.alphas.push(alpha);
        self.column_starts.push(self.genes.len());
    }
}

/// A path for each target and, within that, each set of training rows.
pub fn fit_paths<T: Element>(
    x: Matrix<T>,
    targets: Matrix<f64>,
    row_sets: &[Vec<usize>],
    settings: &PathSettings,
    runtime: &Runtime,
) -> Result<Vec<Path>> {
    let PathSettings { l1_ratio, alphas, .. } = *settings;
    x.check_length("targets", targets.col(0))?;
    ensure!(l1_ratio > 0.0 && l1_ratio <= 1.0, "l1_ratio must be in (0, 1], not {l1_ratio}");
    ensure!(alphas.iter().all(|&a| a > 0.0 && a.is_finite()), "alphas must be positive and finite");
    ensure!(alphas.is_sorted_by(|a, b| a >= b), "alphas must be in descending order");
    for rows in row_sets {
        ensure!(!rows.is_empty(), "row_sets contains an empty set");
        x.check_rows(rows)?;
    }
    let designs: Vec<_> =
        row_sets.iter().map(|rows| Design::new(x, rows, settings.fit_intercept)).collect();
    let tasks = (0..targets.n_cols()).flat_map(|k| designs.iter().map(move |design| (k, design)));
    runtime.map(tasks, |(k, design)| fit_path(design, targets.col(k), settings, runtime))
}

#[derive(Clone, Copy)]
struct Step {
    alpha: f64,
    penalty: Penalty,
    is_reported: bool,
}

struct Solution {
    step: Step,
    entries: Vec<ActiveGene>,
    residual: Vec<f64>,
    converged: bool,
}

fn fit_path<T: Element>(
    design: &Design<T>,
    target: &[f64],
    settings: &PathSettings,
    runtime: &Runtime,
) -> Result<Path> {
    let mut target = target.to_vec();
    design.project(&mut target);
    let correlations =
        map_gene_chunks(design, runtime, |genes| correlate_genes(design, genes, &target))?;
    let max_correlation = correlations.iter().fold(0.0, |max, c| c.abs().max(max));
    let alpha_max = max_correlation / settings.l1_ratio;
    let is_finite = alpha_max.is_finite() && correlations.iter().all(|c| c.is_finite());
    ensure!(is_finite, "X or y contains NaN, infinity or values whose products overflow");

    let mut path = Path { column_starts: vec![0], converged: true, ..Path::default() };
    let scale = if settings.alphas_are_relative { alpha_max } else { 1.0 };
    let alphas: Vec<f64> = settings.alphas.iter().map(|alpha| alpha * scale).collect();
    let n_empty = alphas.partition_point(|&alpha| alpha >= alpha_max);
    alphas[..n_empty].iter().for_each(|&alpha| path.push(alpha, &[]));
    let steps = schedule_steps(alpha_max, &alphas[n_empty..], settings.l1_ratio);
    let lookahead_l1 = |n_solved: usize| steps[(n_solved + LANES).min(steps.len()) - 1].penalty.l1;
    if steps.is_empty() {
        return Ok(path);
    }

    let mut solver = Solver::new(design, target, runtime);
    let is_candidate = |&gene: &usize| correlations[gene].abs() >= POOL_THRESHOLD * lookahead_l1(0);
    let pool = (0..correlations.len()).filter(is_candidate).map(|gene| (gene, 0.0));
    solver.set_pool(pool, max_correlation);
    let is_last = |s: &Solution| s.step.is_reported && s.entries.len() >= settings.max_genes;
    let mut n_solved = 0;
    loop {
        let mut block: Vec<Solution> = Vec::with_capacity(LANES);
        for &step in steps[n_solved..].iter().take(LANES) {
            let converged = solver.solve(step.penalty)?;
            let (entries, residual) = (solver.active_set.entries.clone(), solver.residual.clone());
            block.push(Solution { step, entries, residual, converged });
            if block.last().is_some_and(is_last) {
                break;
            }
        }
        let next_l1 = lookahead_l1(n_solved + block.len());
        let screened = screen_genes(design, &block, &solver.pool, next_l1, runtime)?;
        let n_valid =
            screened.iter().filter_map(|s| s.first_violation).fold(block.len(), usize::min);
        for solution in block[..n_valid].iter().filter(|solution| solution.step.is_reported) {
            path.push(solution.step.alpha, &solution.entries);
            path.converged &= solution.converged;
        }
        n_solved += n_valid;
        if n_solved == steps.len() || block[..n_valid].last().is_some_and(is_last) {
            return Ok(path);
        }
        let latest = &block[n_valid.min(block.len() - 1)];
        solver.active_set.restore(&latest.entries)?;
        // After a violation the pool only grows, so that violation cannot recur.
        let has_violation = n_valid < block.len();
        let is_active = &solver.active_set.is_active;
        let retained =
            screened.iter().filter(|s| has_violation || s.is_candidate || is_active[s.gene]);
        let pool: Vec<_> = retained.map(|s| (s.gene, s.slope)).collect();
        solver.set_pool(pool.into_iter(), latest.step.penalty.l1);
    }
}

fn schedule_steps(alpha_max: f64, alphas: &[f64], l1_ratio: f64) -> Vec<Step> {
    let step = |alpha: f64, is_reported| {
        let penalty = Penalty { l1: alpha * l1_ratio, l2: alpha * (1.0 - l1_ratio) };
        Step { alpha, penalty, is_reported }
    };
    // A smaller penalty is below the rounding error of the correlations.
    let min_alpha = (alpha_max * f64::EPSILON).max(f64::MIN_POSITIVE);
    let (mut steps, mut intermediate) = (vec![], alpha_max * MIN_STEP_RATIO);
    for &alpha in alphas {
        while intermediate > alpha.max(min_alpha) {
            steps.push(step(intermediate, false));
            intermediate *= MIN_STEP_RATIO;
        }
        steps.push(step(alpha, true));
        intermediate = alpha * MIN_STEP_RATIO;
    }
    steps
}

/// A gene that is in the pool or is a candidate for it.
struct ScreenedGene {
    gene: usize,
    is_candidate: bool,
    /// The index of the first solution whose optimality condition this gene violates.
    first_violation: Option<usize>,
    slope: f64,
}

/// Checks a block of solutions against all genes, and extrapolates their correlations to the
/// penalty `lookahead_l1`. `pool` must be sorted.
fn screen_genes<T: Element>(
    design: &Design<T>,
    block: &[Solution],
    pool: &[usize],
    lookahead_l1: f64,
    runtime: &Runtime,
) -> Result<Vec<ScreenedGene>> {
    let l1 = |lane: usize| block[lane].step.penalty.l1;
    // Scaled so that a product with a column is its correlation divided by `l1`.
    let scaled = block.iter().map(|s| (&s.residual, (design.n * s.step.penalty.l1).recip()));
    let residuals = design.interleave_vectors(&Vec::from_iter(scaled));
    let (last, previous) = (block.len() - 1, block.len().saturating_sub(3));
    let (l1_last, l1_previous) = (l1(last), l1(previous));
    let inverse_step = if l1_last < l1_previous { (l1_last - l1_previous).recip() } else { 0.0 };
    map_gene_chunks(design, runtime, |genes| {
        let mut pool = pool[pool.partition_point(|&gene| gene < genes[0])..].iter().peekable();
        let mut screened = vec![];
        for (&gene, LaneRow(ratios)) in
            genes.iter().zip(&multiply_lanes(design.x, genes, &residuals))
        {
            let slope = (ratios[last] * l1_last - ratios[previous] * l1_previous) * inverse_step;
            let predicted = ratios[last] * l1_last + slope * (lookahead_l1 - l1_last);
            let will_enter = predicted.abs() > POOL_THRESHOLD * lookahead_l1;
            let is_candidate =
                ratios.iter().fold(will_enter, |any, r| any | (r.abs() > POOL_THRESHOLD));
            let is_in_pool = pool.next_if_eq(&&gene).is_some();
            if is_candidate || is_in_pool {
                let first_violation = ratios.iter().position(|r| !is_in_pool && r.abs() > 1.0);
                screened.push(ScreenedGene { gene, is_candidate, first_violation, slope });
            }
        }
        screened
    })
}

/// Concatenates the results of `task` on consecutive chunks of genes.
fn map_gene_chunks<T: Element, R: Send>(
    design: &Design<T>,
    runtime: &Runtime,
    task: impl Fn(&[usize]) -> Vec<R> + Sync,
) -> Result<Vec<R>> {
    let chunk_size = (VALUES_PER_TASK / design.x.n_rows()).clamp(1, 512).next_multiple_of(LANES);
    runtime.map_ranges(design.x.n_cols(), chunk_size, |genes| Ok(task(&Vec::from_iter(genes))))
}
