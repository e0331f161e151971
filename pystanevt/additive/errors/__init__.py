"""The processes that the errors may follow, one to a file. Each subclasses `ErrorProcess`."""
