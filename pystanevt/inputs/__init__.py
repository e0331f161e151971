"""Turn what users hand over into clean arrays, or say what is wrong with it."""
