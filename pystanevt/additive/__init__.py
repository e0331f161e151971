"""Gaussian additive models with AR(1) errors."""
