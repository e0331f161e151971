"""Checks and comparisons that work on a fit of any family."""
