"""Statistics by which measurements are compared with their replicates."""

from typing import Any

import numpy as np


def skewness(values: np.ndarray) -> float:
    """Return the third standardised moment."""
    z = (values - values.mean()) / values.std()
    return float(np.mean(z * z * z))


SHAPE_STATISTICS: dict[str, Any] = {
    "sd": np.std,
    "skewness": skewness,
    "smallest": np.min,
    "largest": np.max,
}
