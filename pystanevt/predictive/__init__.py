"""Predictive distributions, and what follows from them in any family: quantiles and scores."""
