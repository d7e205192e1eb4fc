//! Grid search over (C, gamma) for many candidates at once.

use super::grid::{Folds, Grid, solve_c_path};
use super::pairwise::{PairwiseMatrix, compute_distances};
use super::smo::Smo;
use crate::matrix::check_length;
use crate::{Matrix, Result, Runtime};

/// A decision value within this distance of 0 counts as half an error. With an extreme C or gamma
/// all values are that small, and their signs are unstable under refitting.
const MIN_MARGIN: f32 = 0.1;

/// A held-out sample is isolated if `gamma·distance²` exceeds this for every training sample. Its
/// kernel values are below 0.001, so its decision value is approximately the bias.
const ISOLATION_EXPONENT: f64 = 7.0;

/// Two-class targets that use the same genes, and so share distances and kernels.
pub struct Candidate {
    /// The columns for each fold, or one list for all folds.
    pub cols: Vec<Vec<usize>>,
    pub targets: Vec<Vec<bool>>,
}

/// The point with the minimum balanced held-out error. Balanced hinge loss breaks ties.
pub struct BestGridPoint {
    pub c: f64,
    pub gamma: f64,
    pub error: f64,
    pub loss: f64,
    /// NaN for a sample that is never held out.
    pub decision_values: Vec<f32>,
    pub converged: bool,
}

/// Sums over held-out samples, each weighted by the size of the other class. `error` is an integer,
/// so that ties are exact.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Score {
    error: f64,
    loss: f64,
}

/// The search for one target.
struct GridSearch<'a> {
    is_positive: &'a [bool],
    folds: &'a Folds,
    c_values: &'a [f64],
    /// The weights of a negative and of a positive sample.
    weights: [f64; 2],
    solvers: Vec<Smo>,
    /// For each unpruned C at the current gamma, the score over the completed folds.
    scores: Vec<Score>,
    decision_values: Vec<f32>,
    best_score: Score,
    best: BestGridPoint,
}

impl<'a> GridSearch<'a> {
    fn new(is_positive: &'a [bool], folds: &'a Folds, grid: Grid<'a>) -> Self {
        let mut counts = [0.0_f64; 2];
        for &i in folds.splits.iter().flat_map(|(_, test)| test) {
            counts[usize::from(is_positive[i])] += 1.0;
        }
        let (n, n_folds) = (is_positive.len(), folds.splits.len());
        Self {
            is_positive,
            folds,
            c_values: grid.c_values,
            weights: [counts[1].max(1.0), counts[0].max(1.0)],
            solvers: (0..n_folds).map(|fold| folds.create_solver(fold, is_positive)).collect(),
            scores: Vec::new(),
            decision_values: vec![f32::NAN; grid.c_values.len() * n],
            best_score: Score { error: f64::INFINITY, loss: f64::INFINITY },
            best: BestGridPoint {
                c: grid.c_values[0],
                gamma: grid.gammas[0],
                error: 0.5,
                loss: 1.0,
                decision_values: vec![f32::NAN; n],
                converged: true,
            },
        }
    }

    /// Resets the scores for `gamma`, or prunes it if isolated samples alone exceed the best error.
    fn start_gamma(&mut self, gamma: f64, min_distances: &[Vec<f32>]) {
        let mut min_error = 0.0;
        for ((_, test), min_distances) in self.folds.splits.iter().zip(min_distances) {
            let mut isolated = [0.0_f64; 2];
            for (&i, &distance) in test.iter().zip(min_distances) {
                if gamma * f64::from(distance) > ISOLATION_EXPONENT {
                    let class = usize::from(self.is_positive[i]);
                    isolated[class] += self.weights[class];
                }
            }
            // Isolated samples have the same prediction, which is incorrect for one class.
            min_error += 2.0 * isolated[0].min(isolated[1]);
        }
        let n_active = if min_error > self.best_score.error { 0 } else { self.c_values.len() };
        self.scores.clear();
        self.scores.resize(n_active, Score::default());
    }

    /// Scores never decrease over folds, so a C that is not below `best_score` is pruned.
    fn add_fold(&mut self, fold: usize, kernel: &PairwiseMatrix, runtime: &Runtime) -> Result<()> {
        let Self { is_positive, weights, scores, decision_values, .. } = self;
        let (c_values, (_, test)) = (&self.c_values[..scores.len()], &self.folds.splits[fold]);
        let add_scores = |k: usize, smo: &Smo| {
            for &i in test {
                let decision = smo.get_decision_value(i);
                decision_values[k * is_positive.len() + i] = decision;
                let margin = if is_positive[i] { decision } else { -decision };
                let weight = weights[usize::from(is_positive[i])];
                let half_errors = u8::from(margin < MIN_MARGIN) + u8::from(margin < -MIN_MARGIN);
                scores[k].error += weight * f64::from(half_errors);
                scores[k].loss += weight * f64::from((1.0 - margin).max(0.0));
            }
        };
        let smo = &mut self.solvers[fold];
        self.best.converged &= solve_c_path(smo, kernel, c_values, runtime, add_scores)?;
        while scores.pop_if(|score| *score >= self.best_score).is_some() {}
        Ok(())
    }

    fn update_best(&mut self, gamma: f64) {
        let (n, total) = (self.is_positive.len(), 2.0 * self.weights[0] * self.weights[1]);
        for (k, &score) in self.scores.iter().enumerate() {
            if score < self.best_score {
                self.best_score = score;
                (self.best.c, self.best.gamma) = (self.c_values[k], gamma);
                (self.best.error, self.best.loss) = (0.5 * score.error / total, score.loss / total);
                self.best.decision_values.copy_from_slice(&self.decision_values[k * n..][..n]);
            }
        }
    }
}

/// The best point for each target of each candidate. Targets and folds index into `rows`.
pub fn tune_svms(
    x: Matrix,
    rows: &[usize],
    candidates: &[Candidate],
    folds: &Folds,
    grid: Grid,
    runtime: &Runtime,
) -> Result<Vec<Vec<BestGridPoint>>> {
    x.check_rows(rows)?;
    check_length("rows", rows, folds.n_samples)?;
    for Candidate { cols, targets } in candidates {
        if cols.len() != 1 {
            check_length("columns per fold", cols, folds.splits.len())?;
        }
        targets.iter().try_for_each(|target| check_length("target", target, rows.len()))?;
        cols.iter().try_for_each(|cols| x.check_cols(cols))?;
    }
    runtime.map(candidates, |candidate| {
        let distances =
            runtime.map(&candidate.cols, |cols| compute_distances(x, rows, cols, runtime))?;
        let mut searches: Vec<_> =
            candidate.targets.iter().map(|t| GridSearch::new(t, folds, grid)).collect();
        let mut kernel = PairwiseMatrix::zeros(rows.len());
        let per_fold = folds.splits.iter().zip(distances.iter().cycle());
        let min_distances: Vec<Vec<_>> = per_fold
            .map(|((train, test), distances)| {
                let find_min = |row: &[f32]| train.iter().fold(f32::MAX, |min, &j| min.min(row[j]));
                test.iter().map(|&i| find_min(distances.row(i))).collect()
            })
            .collect();

        // The best gamma is usually near 1 / (4·n_genes); evaluating it early prunes more.
        let n_genes = candidate.cols.first().map_or(1, |cols| cols.len().max(1)) as f64;
        let log_distance = |gamma: &f64| (gamma * n_genes * 4.0).ln().abs();
        let mut gammas = grid.gammas.to_vec();
        gammas.sort_by(|a, b| log_distance(a).total_cmp(&log_distance(b)));

        for gamma in gammas {
            searches.iter_mut().for_each(|s| s.start_gamma(gamma, &min_distances));
            for fold in 0..folds.splits.len() {
                let active: Vec<_> = searches.iter_mut().filter(|s| !s.scores.is_empty()).collect();
                if active.is_empty() {
                    break;
                }
                if let Some(distances) = distances.get(fold) {
                    kernel.set_rbf(distances, gamma);
                }
                runtime.map(active, |s| s.add_fold(fold, &kernel, runtime))?;
            }
            searches.iter_mut().for_each(|search| search.update_best(gamma));
        }
        Ok(searches.into_iter().map(|search| search.best).collect())
    })
}
