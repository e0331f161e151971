"""The Stan program of a chain, with its data and its starting values."""
