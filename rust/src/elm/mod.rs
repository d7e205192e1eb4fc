//! The extreme learning machine (Huang et al., 2006): a random hidden layer `H = sigmoid(X·W + b)`,
//! and output weights fitted to one-hot labels by ridge regression.

mod fit;
mod layer;
mod sensitivity;

pub use fit::{ElmFit, Labels, fit_elm};
pub use layer::{HiddenLayer, MAX_HIDDEN_NODES};
pub use sensitivity::compute_gcs_scores;
