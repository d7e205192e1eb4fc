//! The numerical core of genesel.
//!
//! A kernel takes a [`Matrix`] view, row indices and a [`Runtime`], and reports convergence. It
//! never splits samples into folds, and its result does not depend on the thread count.

pub mod calibration;
pub mod compact;
pub mod elm;
pub mod enet;
mod error;
mod linalg;
mod matrix;
pub mod normalise;
#[cfg(feature = "python")]
mod python;
mod runtime;
pub mod sample_lines;
pub mod scores;
mod simd;
pub mod svm;
pub mod swarm;

pub use error::{Error, Result};
pub use matrix::Matrix;
pub use runtime::Runtime;
