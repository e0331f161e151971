"""The distributions of extremes in NumPy, one to a file. Each subclasses `Distribution`."""
