"""Elastic-net paths, and gene selection from them."""
