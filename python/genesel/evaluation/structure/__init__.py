"""The groups and batches of a cohort, as given or as inferred."""
