"""Errors, diagnostics, threads, atomic writes and text formatting."""
