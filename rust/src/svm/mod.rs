//! Support vector machines: an SMO solver, grid search and recursive feature elimination.

mod dual;
mod fit;
mod grid;
mod kernel;
mod newton;
mod pairwise;
mod rfe;
mod smo;
mod tune;
mod weights;

pub use fit::{Svm, SvmProblem, fit_svms};
pub use grid::{Folds, Grid, MAX_PARAMETER, MIN_PARAMETER, compute_decision_grid};
pub use rfe::{RfeSettings, rank_by_rfe};
pub use tune::{BestGridPoint, Candidate, tune_svms};
