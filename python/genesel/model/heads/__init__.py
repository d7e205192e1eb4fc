"""Classifiers from the z-scores of a panel to class probabilities, as plain arrays."""
