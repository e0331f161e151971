"""Transition kernels: the chance of each move over a span of time, for each draw."""
