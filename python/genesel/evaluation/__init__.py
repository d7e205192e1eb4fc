"""Held-out estimates: plans the fits, runs them, and computes metrics from their results."""
