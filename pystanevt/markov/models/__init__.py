"""The Markov models: a chain in steps, and a process in continuous time."""
