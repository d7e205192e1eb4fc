//! Held-out decision values of RBF SVMs over a grid of C and gamma.

use super::pairwise::{PairwiseMatrix, compute_distances};
use super::smo::Smo;
use crate::matrix::check_indices;
use crate::simd::math::SATURATION_EXPONENT;
use crate::{Matrix, Result, Runtime, ensure};

/// The bounds of C and gamma.
pub const MIN_PARAMETER: f64 = 1e-30;
pub const MAX_PARAMETER: f64 = 1e30;

/// The values of C, in ascending order, and of gamma.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub(super) c_values: &'a [f64],
    pub(super) gammas: &'a [f64],
}

impl<'a> Grid<'a> {
    pub fn new(c_values: &'a [f64], gammas: &'a [f64]) -> Result<Self> {
        ensure!(!c_values.is_empty() && !gammas.is_empty(), "c_values or gammas is empty");
        ensure!(c_values.is_sorted(), "c_values must be in ascending order");
        let range = MIN_PARAMETER..=MAX_PARAMETER;
        for value in c_values.iter().chain(gammas) {
            ensure!(range.contains(value), "C and gamma must be in {range:?}, not {value:?}");
        }
        Ok(Self { c_values, gammas })
    }
}

/// The training samples and the held-out samples of each fold.
pub struct Folds {
    pub(super) n_samples: usize,
    pub(super) splits: Vec<(Vec<usize>, Vec<usize>)>,
}

impl Folds {
    pub fn new(n_samples: usize, splits: Vec<(Vec<usize>, Vec<usize>)>) -> Result<Self> {
        ensure!(n_samples > 0, "rows is empty");
        for rows in splits.iter().flat_map(|(train, test)| [train, test]) {
            check_indices("sample", rows, n_samples)?;
        }
        Ok(Self { n_samples, splits })
    }

    /// A solver that trains on one fold and scores all samples.
    pub(super) fn create_solver(&self, fold: usize, is_positive: &[bool]) -> Smo {
        let mut labels = vec![0.0; self.n_samples];
        for &i in &self.splits[fold].0 {
            labels[i] = if is_positive[i] { 1.0 } else { -1.0 };
        }
        Smo::new(&labels)
    }
}

/// Solves for each C with a warm start from the previous one. Returns whether all converged.
pub(super) fn solve_c_path(
    smo: &mut Smo,
    mut kernel: &PairwiseMatrix,
    c_values: &[f64],
    runtime: &Runtime,
    mut visit: impl FnMut(usize, &Smo),
) -> Result<bool> {
    smo.reset();
    let (mut converged, mut depends_on_c) = (true, true);
    for (k, &c) in c_values.iter().enumerate() {
        if depends_on_c {
            converged &= smo.solve(&mut kernel, c, runtime)?;
            depends_on_c = smo.has_bounded_multiplier();
        }
        visit(k, smo);
    }
    Ok(converged)
}

/// Held-out decision values as gamma × C × sample, and whether every fit converged.
pub fn compute_decision_grid(
    x: Matrix,
    is_positive: &[bool],
    folds: &Folds,
    grid: Grid,
    runtime: &Runtime,
) -> Result<(Vec<f64>, bool)> {
    let n = x.n_rows();
    x.check_length("is_positive", is_positive)?;
    ensure!(folds.n_samples == n, "folds has {} samples, expected {n}", folds.n_samples);
    let (rows, cols): (Vec<_>, Vec<_>) = ((0..n).collect(), (0..x.n_cols()).collect());
    let distances = compute_distances(x, &rows, &cols, runtime)?;

    // At and above `max_gamma`, the kernel of any two distinct samples rounds to 0.
    let nonzero = rows.iter().flat_map(|&i| &distances.row(i)[..i]).filter(|&&d| d > 0.0);
    let min_distance = nonzero.fold(f32::MAX, |min, &d| if d < min { d } else { min });
    let max_gamma = f64::from(SATURATION_EXPONENT) / f64::from(min_distance);
    let mut unique_gammas: Vec<_> = grid.gammas.iter().map(|gamma| gamma.min(max_gamma)).collect();
    unique_gammas.sort_by(f64::total_cmp);
    unique_gammas.dedup();

    let slices = runtime.map(&unique_gammas, |&gamma| {
        let mut kernel = PairwiseMatrix::zeros(n);
        kernel.set_rbf(&distances, gamma);
        let (mut slice, mut converged) = (vec![f32::NAN; grid.c_values.len() * n], true);
        for (fold, (_, test)) in folds.splits.iter().enumerate() {
            runtime.check_cancelled()?;
            let mut smo = folds.create_solver(fold, is_positive);
            converged &= solve_c_path(&mut smo, &kernel, grid.c_values, runtime, |k, smo| {
                test.iter().for_each(|&i| slice[k * n + i] = smo.get_decision_value(i));
            })?;
        }
        Ok((slice, converged))
    })?;
    let mut decision_values = Vec::with_capacity(grid.gammas.len() * grid.c_values.len() * n);
    for gamma in grid.gammas {
        let index = unique_gammas.partition_point(|&other| other < gamma.min(max_gamma));
        decision_values.extend(slices[index].0.iter().map(|&value| f64::from(value)));
    }
    Ok((decision_values, slices.iter().all(|&(_, converged)| converged)))
}
