"""Fitted per-sample transforms."""
