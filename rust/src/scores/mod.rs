//! Filter scores: one value per gene, with no fitted classifier.

mod anova;
mod iic;
mod relieff;

pub use anova::compute_f_statistics;
pub use iic::compute_iic_scores;
pub use relieff::compute_relieff_scores;
