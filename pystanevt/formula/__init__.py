"""Formulas such as ``"flow ~ year + soi"``, and the design matrices that they stand for."""
