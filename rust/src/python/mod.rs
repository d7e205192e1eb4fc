//! Bindings: each converts its arguments, releases the GIL and calls one kernel.
//! `python/genesel/_core.pyi` documents them.

mod calibration;
mod compact;
mod convert;
mod elm;
mod enet;
mod normalise;
mod scores;
mod survival;
mod svm;
mod swarm;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        calibration::{compute_brier_score, fit_inverse_temperature},
        compact::select_compact_sequences,
        elm::{compute_gcs_scores, fit_elm, generate_elm_layer},
        enet::fit_elastic_net_paths,
        normalise::{compute_log_expression, fit_sample_lines, standardise},
        scores::{compute_f_statistics, compute_iic_scores, compute_relieff_scores},
        survival::{count_concordant_pairs, fit_cox, select_survival_sequences},
        svm::{compute_svm_decision_grid, fit_svms, rank_by_svm_rfe, tune_svms},
        swarm::SubsetEvaluator,
    };

    #[pymodule_init]
    fn add_constants(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("PRIOR_DEGREES_OF_FREEDOM", crate::compact::PRIOR_DEGREES_OF_FREEDOM)?;
        module.add("MAX_ELM_HIDDEN_NODES", crate::elm::MAX_HIDDEN_NODES)?;
        module.add("MAX_SWARM_HIDDEN_NODES", crate::swarm::MAX_HIDDEN_NODES)?;
        module.add("MIN_SVM_PARAMETER", crate::svm::MIN_PARAMETER)?;
        module.add("MAX_SVM_PARAMETER", crate::svm::MAX_PARAMETER)
    }
}
