"""Matrices, outcomes, identifiers and splits."""
