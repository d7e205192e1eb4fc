"""Tuning and training of support vector machines with radial basis kernels."""
