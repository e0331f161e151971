"""Markov chains with Dirichlet priors, observed with gaps."""
