"""Fit one model to many series: stations in a table, or the cells of a grid."""
