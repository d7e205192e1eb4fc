//! RBF SVMs trained on all samples.
//!
//! A large problem is decomposed into working sets (Joachims, 1999). The kernel of a working set
//! fits in the CPU cache, and no other part of the kernel is stored.

use pulp::Simd;

use super::grid::Grid;
use super::kernel::add_squared_differences;
use super::pairwise::{PaddedGenes, PairwiseMatrix, compute_distances};
use super::smo::{Smo, TOLERANCE};
use crate::linalg::allocate_padded;
use crate::simd::{get_arch, math::one_minus_exp};
use crate::{Matrix, Result, Runtime, ensure};

/// The maximum size of the distance matrix that all SVMs share.
const MAX_CACHE_BYTES: usize = 400 << 20;
/// Up to these gene counts, recomputing the distances of a row and of a working set, respectively,
/// is faster than loading them from memory.
const MAX_GENES_FOR_ROW: usize = 16;
const MAX_GENES_FOR_SET: usize = 256;
/// A working set holds the free multipliers, unless they exceed this count, and the top violators.
const MAX_FREE_MULTIPLIERS: usize = 2048;
const N_VIOLATORS: usize = 512;
const MAX_ITERATIONS: usize = 5000;

/// The labels and hyperparameters of one SVM.
pub struct SvmProblem {
    pub is_positive: Vec<bool>,
    pub c: f64,
    pub gamma: f64,
}

/// The decision value of `z` is `bias + Σ weights[i]·exp(−gamma·|z − xᵢ|²)`.
pub struct Svm {
    pub weights: Vec<f64>,
    pub bias: f64,
    pub converged: bool,
}

/// Trains one SVM per problem, all on the genes `cols`.
pub fn fit_svms(
    x: Matrix,
    cols: &[usize],
    problems: &[SvmProblem],
    runtime: &Runtime,
) -> Result<Vec<Svm>> {
    let n = x.n_rows();
    x.check_cols(cols)?;
    for SvmProblem { is_positive, c, gamma } in problems {
        x.check_length("is_positive", is_positive)?;
        let has_both_classes = is_positive.contains(&true) && is_positive.contains(&false);
        ensure!(has_both_classes, "is_positive must contain both true and false");
        Grid::new(&[*c], &[*gamma])?;
    }
    let rows: Vec<_> = (0..n).collect();
    let use_cache = cols.len() > MAX_GENES_FOR_ROW && n * n * size_of::<f32>() <= MAX_CACHE_BYTES;
    let cache = use_cache.then(|| compute_distances(x, &rows, cols, runtime)).transpose()?;
    let data = TrainingData { x, cols, cache };
    runtime.map(problems, |problem| fit_svm(&data, problem, runtime))
}

struct TrainingData<'a> {
    x: Matrix<'a>,
    cols: &'a [usize],
    cache: Option<PairwiseMatrix>,
}

fn fit_svm(data: &TrainingData, problem: &SvmProblem, runtime: &Runtime) -> Result<Svm> {
    let &SvmProblem { ref is_positive, c, gamma } = problem;
    let n = is_positive.len();
    let labels: Vec<f32> = is_positive.iter().map(|&flag| if flag { 1.0 } else { -1.0 }).collect();
    let mut svm = Svm { weights: vec![0.0; n], bias: 0.0, converged: false };
    let mut scores = vec![0.0; n];
    for _ in 0..MAX_ITERATIONS {
        let beta = &mut svm.weights;
        let (set, high, low) = select_working_set(&labels, beta, &scores, c);
        svm.bias = 0.5 * (high + low);
        svm.converged = high - low < f64::from(TOLERANCE);
        if svm.converged {
            break;
        }
        let distances = match &data.cache {
            Some(cache) if data.cols.len() > MAX_GENES_FOR_SET => cache.select_samples(&set),
            _ => compute_distances(data.x, &set, data.cols, runtime)?,
        };
        let kernel = distances.into_rbf(gamma);

        // High precision within the set is unnecessary while violations outside it are large.
        let tolerance = if set.len() < n { 0.1 * (high - low) as f32 } else { 0.0 };
        let mut smo = Smo::from_subproblem(
            &set.iter().map(|&i| labels[i]).collect::<Vec<_>>(),
            &set.iter().map(|&i| beta[i]).collect::<Vec<_>>(),
            &set.iter().map(|&i| scores[i] as f32).collect::<Vec<_>>(),
            c,
            tolerance.max(0.5 * TOLERANCE),
        );
        if !smo.solve(&mut &kernel, c, runtime)? {
            break;
        }
        let updates = set.iter().zip(smo.beta());
        let updates = updates.map(|(&i, &new)| (i, new - std::mem::replace(&mut beta[i], new)));
        let updates = updates.filter(|&(_, change)| change != 0.0).collect();
        update_scores(data, gamma as f32, updates, &mut scores, runtime)?;
    }
    Ok(svm)
}

/// Returns the working set, the maximum residual of the multipliers that can increase, and the
/// minimum residual of those that can decrease.
fn select_working_set(
    labels: &[f32],
    beta: &[f64],
    scores: &[f64],
    c: f64,
) -> (Vec<usize>, f64, f64) {
    let (mut set, mut up_set, mut down_set) = (Vec::new(), Vec::new(), Vec::new());
    for (i, &label) in labels.iter().enumerate() {
        let (bound, residual) = (f64::from(label) * c, f64::from(label) - scores[i]);
        let (can_increase, can_decrease) = (beta[i] < bound.max(0.0), beta[i] > bound.min(0.0));
        up_set.extend(can_increase.then_some((-residual, i)));
        down_set.extend(can_decrease.then_some((residual, i)));
        set.extend((can_increase && can_decrease).then_some(i));
    }
    if set.len() > MAX_FREE_MULTIPLIERS {
        set.clear();
    }
    let count = if labels.len() <= 2 * N_VIOLATORS { labels.len() } else { N_VIOLATORS };
    let [high, low] = [up_set, down_set].map(|mut candidates| {
        if candidates.len() > count {
            candidates.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
            candidates.truncate(count);
        }
        set.extend(candidates.iter().map(|&(_, i)| i));
        candidates.iter().fold(f64::MAX, |min, &(key, _)| min.min(key))
    });
    set.sort_unstable();
    set.dedup();
    (set, -high, low)
}

/// Updates the scores of all samples for the multiplier changes in `updates`.
#[pulp::with_simd(update_scores = get_arch())]
#[inline(always)]
fn update_scores_simd<S: Simd>(
    simd: S,
    data: &TrainingData<'_>,
    gamma: f32,
    updates: Vec<(usize, f64)>,
    scores: &mut [f64],
    runtime: &Runtime<'_>,
) -> Result<()> {
    let (genes, mut row) = (PaddedGenes::new(data.x), allocate_padded(scores.len()));
    for (i, change) in updates {
        runtime.check_cancelled()?;
        let distances = if let Some(cache) = &data.cache {
            cache.row(i)
        } else {
            row.fill(0.0);
            for &gene in data.cols {
                add_squared_differences(simd, &mut row, genes.get(gene), i, 1.0);
            }
            &row
        };
        for (score, &distance) in scores.iter_mut().zip(distances) {
            *score -= change * f64::from(one_minus_exp(gamma * distance));
        }
    }
    Ok(())
}
