"""Simulation studies that are too long for ``make test``. Each exits non-zero if it fails."""
