"""Bring the contents of older files up to the current format."""
