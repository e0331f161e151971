"""The Stan program of the additive model, with the reduction of the rows that it needs."""
