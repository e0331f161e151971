"""Read a table into events and unpassed levels, and prepare those for any extreme-value model."""
