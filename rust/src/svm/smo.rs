//! Sequential minimal optimisation of the soft-margin dual,
//!
//! ```text
//! maximise Σ yβ − ½ βᵀKβ   subject to   Σ β = 0,   0 ≤ yβ ≤ C,
//! ```
//!
//! with the second-order pair selection and the stopping rule of LIBSVM (Fan, Chen and Lin, 2005).
//! A Newton step is taken whenever the pairwise steps since the last one have matched its cost.

use pulp::Simd;

use super::dual::Dual;
use super::kernel::Kernel;
use super::newton::{self, Block, FreeMultiplier};
use crate::simd::{get_arch, sum_by};
use crate::{Result, Runtime};

/// LIBSVM's default bound on the violation of the optimality conditions.
pub const TOLERANCE: f32 = 1e-3;
const MAX_STEPS: usize = 20_000_000;
const MIN_BATCH_STEPS: usize = 16;
const MAX_BATCH_STEPS: usize = 256;
const MAX_FREE_FOR_NEWTON: usize = 1024;

/// One problem and its current solution, which warm-starts the next `solve`.
pub struct Smo {
    dual: Dual,
    tolerance: f32,
    /// The variance of the rounding error accumulated in the scores.
    error_variance: f32,
    sums: Vec<f64>,
    free: Vec<FreeMultiplier>,
    scratch: Vec<Block>,
}

impl Smo {
    /// `labels` are +1 or −1, and 0 for a sample that is scored but not trained on.
    pub fn new(labels: &[f32]) -> Self {
        let (dual, (sums, free, scratch)) = (Dual::new(labels), Default::default());
        Self { dual, tolerance: TOLERANCE, error_variance: 0.0, sums, free, scratch }
    }

    /// A subproblem, at a point where the full problem has `scores`.
    pub fn from_subproblem(
        labels: &[f32],
        beta: &[f64],
        scores: &[f32],
        c: f64,
        tolerance: f32,
    ) -> Self {
        // A subproblem cannot recompute its scores, so the caller handles rounding error.
        let mut smo = Self { tolerance, error_variance: f32::NEG_INFINITY, ..Self::new(labels) };
        smo.dual.beta[..beta.len()].copy_from_slice(beta);
        smo.dual.scores[..scores.len()].copy_from_slice(scores);
        smo.dual.c = c;
        smo.dual.update_bounds();
        smo
    }

    /// Resets the solution to zero.
    pub fn reset(&mut self) {
        self.dual.beta.fill(0.0);
        self.dual.scores.fill(0.0);
        (self.dual.c, self.dual.bias, self.error_variance) = (0.0, 0.0, 0.0);
    }

    /// Solves for `c`, which must not be below the previous value. Returns whether it converged.
    pub fn solve(&mut self, kernel: &mut impl Kernel, c: f64, runtime: &Runtime) -> Result<bool> {
        run_solver(self, kernel, c, runtime)
    }

    #[inline(always)]
    pub fn beta(&self) -> &[f64] {
        &self.dual.beta
    }

    #[inline(always)]
    pub fn get_decision_value(&self, i: usize) -> f32 {
        self.dual.scores[i] + self.dual.bias
    }

    /// Whether a larger C would change the solution.
    #[inline(always)]
    pub fn has_bounded_multiplier(&self) -> bool {
        self.dual.beta.iter().fold(false, |any, beta| any | (beta.abs() >= self.dual.c))
    }

    /// Accounts for a kernel update that adds `scale·change` to the decision values.
    #[inline(always)]
    pub fn shift_scores(&mut self, scale: f32, change: &[f32]) {
        crate::simd::axpy(&mut self.dual.scores, scale, change);
    }

    /// Forces the next `solve` to recompute the scores, after any other kernel update.
    pub fn invalidate_scores(&mut self) {
        self.error_variance = f32::INFINITY;
    }

    /// Increases the bound to `c`, and rescales the solution if that increases the objective.
    #[inline(always)]
    fn increase_c(&mut self, c: f64) {
        let (previous_c, ratio) = (self.dual.c, c / self.dual.c);
        let Dual { beta, scores, .. } = &mut self.dual;
        let mut quadratic = [0.0; 8];
        for (beta, scores) in beta.as_chunks::<8>().0.iter().zip(scores.as_chunks::<8>().0) {
            for k in 0..8 {
                quadratic[k] += beta[k] * f64::from(scores[k]);
            }
        }
        let quadratic: f64 = quadratic.iter().sum();
        if previous_c > 0.0 && sum_by(beta, f64::abs) > 0.5 * (1.0 + ratio) * quadratic {
            for beta in beta {
                *beta = if beta.abs() < previous_c { *beta * ratio } else { c.copysign(*beta) };
            }
            scores.iter_mut().for_each(|score| *score *= ratio as f32);
            self.error_variance *= (ratio * ratio) as f32;
        }
        self.dual.c = c;
        self.dual.update_bounds();
    }

    /// Recomputes the scores from the multipliers, in double precision.
    #[inline(always)]
    fn recompute_scores<S: Simd>(&mut self, simd: S, kernel: &mut impl Kernel) {
        self.sums.clear();
        self.sums.resize(self.dual.beta.len(), 0.0);
        for (i, &beta) in self.dual.beta.iter().enumerate() {
            subtract_row(simd, &mut self.sums, beta, kernel, i);
        }
        self.store_scores();
        self.error_variance = 0.0;
    }

    #[inline(always)]
    fn store_scores(&mut self) {
        for (score, &sum) in self.dual.scores.iter_mut().zip(&self.sums) {
            *score = sum as f32;
        }
    }

    #[inline(always)]
    fn take_newton_step<S: Simd>(&mut self, simd: S, kernel: &mut impl Kernel) {
        let Self { dual, sums, free, scratch, .. } = self;
        free.clear();
        let limits = dual.up_labels.iter().zip(dual.down_labels.iter());
        for (sample, (&label, _)) in limits.enumerate().filter(|(_, (up, down))| up == down) {
            let bounds = if label > 0.0 { (0.0, dual.c) } else { (-dual.c, 0.0) };
            let residual = f64::from(label) - f64::from(dual.scores[sample]);
            free.push(FreeMultiplier { sample, beta: dual.beta[sample], bounds, residual });
        }
        newton::maximise_free_multipliers(simd, free, kernel, scratch);
        sums.resize(dual.beta.len(), 0.0);
        for (sum, &score) in sums.iter_mut().zip(dual.scores.iter()) {
            *sum = score.into();
        }
        for &FreeMultiplier { sample, beta, .. } in &*free {
            subtract_row(simd, sums, beta - dual.beta[sample], kernel, sample);
            dual.beta[sample] = beta;
        }
        dual.update_bounds();
        self.store_scores();
    }
}

#[inline(always)]
fn subtract_row<S: Simd>(
    simd: S,
    sums: &mut [f64],
    scale: f64,
    kernel: &mut impl Kernel,
    i: usize,
) {
    if scale != 0.0 {
        kernel.prepare_row(simd, i);
        let row = kernel.row(i).as_chunks::<8>().0;
        for (sums, row) in sums.as_chunks_mut::<8>().0.iter_mut().zip(row) {
            *sums = std::array::from_fn(|k| sums[k] - scale * f64::from(row[k]));
        }
    }
}

#[pulp::with_simd(run_solver = get_arch())]
#[inline(always)]
fn run_solver_simd<S: Simd, K: Kernel>(
    simd: S,
    smo: &mut Smo,
    kernel: &mut K,
    c: f64,
    runtime: &Runtime<'_>,
) -> Result<bool> {
    if c != smo.dual.c {
        smo.increase_c(c);
    }
    let n = smo.dual.beta.len();
    let step_cycles = 150 + n / 2;
    let (mut total_steps, mut last_newton, mut last_check) = (0, 0, 0);
    let mut batch_steps = MIN_BATCH_STEPS;
    while total_steps < MAX_STEPS {
        if smo.error_variance > (0.1 * smo.tolerance).powi(2) {
            smo.recompute_scores(simd, kernel);
        }
        let n_steps = smo.dual.optimise_pairs(simd, kernel, smo.tolerance, batch_steps);
        let max_score = smo.dual.update_bias(simd);
        smo.error_variance += (1 + n_steps) as f32 * (0.5 * f32::EPSILON * max_score).powi(2);
        if n_steps < batch_steps {
            return Ok(true);
        }
        total_steps += n_steps;
        let n_free = smo.dual.count_free();
        let newton_cost = newton::estimate_cycles(n_free, n) / step_cycles;
        if total_steps - last_newton >= newton_cost && n_free <= MAX_FREE_FOR_NEWTON {
            smo.take_newton_step(simd, kernel);
            last_newton = total_steps;
        }
        batch_steps = (newton_cost / 4).clamp(MIN_BATCH_STEPS, MAX_BATCH_STEPS);
        if (total_steps - last_check) * n > 1 << 16 {
            runtime.check_cancelled()?;
            last_check = total_steps;
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::svm::pairwise::{PairwiseMatrix, compute_distances};

    fn build_rbf_kernel(values: &[f32], gamma: f64) -> PairwiseMatrix {
        let (n, runtime) = (values.len(), Runtime::serial());
        let (x, rows) = (Matrix::new(values, n, 1).unwrap(), Vec::from_iter(0..n));
        compute_distances(x, &rows, &[0], &runtime).unwrap().into_rbf(gamma)
    }

    #[test]
    fn two_samples_lie_on_the_margins() {
        let (kernel, mut smo) =
            (build_rbf_kernel(&[0.0, 1.0, 0.5], 1.0), Smo::new(&[1.0, -1.0, 0.0]));
        assert!(smo.solve(&mut &kernel, 100.0, &Runtime::serial()).unwrap());
        for (i, expected) in [1.0, -1.0, 0.0].into_iter().enumerate() {
            assert!((smo.get_decision_value(i) - expected).abs() < 1e-5);
        }
        assert!(!smo.has_bounded_multiplier());
    }

    #[test]
    fn nearly_singular_path_satisfies_kkt_conditions() {
        let values: Vec<_> = (0..150).map(|i| (i as f32 * 0.7).sin()).collect();
        let labels: Vec<_> = (0..150).map(|i| if i % 3 == 0 { 1.0 } else { -1.0 }).collect();
        let (kernel, mut smo) = (build_rbf_kernel(&values, 8.0), Smo::new(&labels));
        for c in (-10..=10).map(|power| 2.0_f64.powi(power)) {
            assert!(smo.solve(&mut &kernel, c, &Runtime::serial()).unwrap());
            let beta = smo.beta();
            assert!(beta.iter().sum::<f64>().abs() < 1e-9 * c);
            for (i, &label) in labels.iter().enumerate() {
                let score: f64 =
                    beta.iter().zip(kernel.row(i)).map(|(b, &d)| -b * f64::from(d)).sum();
                let margin = f64::from(label) * (score + f64::from(smo.dual.bias));
                let alpha = f64::from(label) * beta[i];
                assert!((0.0..=c).contains(&alpha));
                assert!((alpha == 0.0 || margin < 1.001) && (alpha == c || margin > 0.999));
            }
        }
    }
}
