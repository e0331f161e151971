"""Extreme values: block maxima, the models for them, and return levels."""
