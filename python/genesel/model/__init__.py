"""Inference, input checks and the model file."""
