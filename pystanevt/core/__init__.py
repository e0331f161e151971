"""What every family shares: the model, the fit, sampling, scores and storage."""
