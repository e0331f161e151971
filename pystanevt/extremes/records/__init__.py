"""Cut a dated series into maxima, peaks and observed time. Nothing here knows of models."""
