"""Metrics with 95% intervals, computed from held-out outputs."""
