"""Labels and number formats of metrics, for the terminal, figures and reports."""

import math

import pandas as pd

METRIC_LABELS = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "ner": "Non-error rate",
    "auc": "AUC",
    "log_loss": "Log-loss",
    "overconfidence": "Overconfidence",
    "concordance": "Concordance (Harrell)",
    "uno_concordance": "Concordance (Uno)",
    "brier_score": "Brier score",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed / expected events",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive_predictive_value": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
}
REFERENCE_LABELS = {
    "chance": "chance",
    "all_genes": "ridge on all genes",
    "covariates_only": "covariates only",
    "ignoring_batch": "scored across batches",
    "leave_one_batch_out": "leaving one batch out",
    "leave_one_cohort_out": "leaving one cohort out",
}


def format_interval(row: pd.Series) -> str:
    """Format a row with `estimate`, `low` and `high` as "0.93 (0.85 to 0.98)"."""
    if math.isnan(row["estimate"]):
        return "n/a"
    return f"{row['estimate']:z.2f} ({row['low']:z.2f} to {row['high']:z.2f})"
