"""The Stan programs of the extreme-value models, with their data and their NumPy densities."""
