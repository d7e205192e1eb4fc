"""Inference of the layout and orientation of a table, and matching of sample ids."""
