"""From a problem to checked draws: its parameters, its mode, the samplers and their diagnostics."""
