"""Do default point-process fits converge, with 1 to 20 peaks a year and shapes of -0.4 to 0.5?"""

import numpy as np

import pystanevt as pse
from studies.records import peaks_record
from studies.running import conclude, converged, replicate

RISE = 0.5


def one(seed: int) -> dict[str, float]:
    """Fit one random record of 30 to 100 years, and see whether it finds the trend."""
    rng = np.random.default_rng(seed)
    years, rate, shape = int(rng.integers(30, 101)), rng.uniform(1, 20), rng.uniform(-0.4, 0.5)
    peaks, threshold = peaks_record(years, rate, shape, RISE, rng)
    model = pse.PointProcess(
        "y ~ year", threshold=threshold, exposure={"year": range(2021 - years, 2021)}
    )
    fit = model.fit(peaks, seed=seed, progress=False)
    rank = fit.recovery({"location[year]": RISE / (years - 1)})["rank"].item()
    return {
        "converged": converged(fit),
        "run_twice": fit.provenance["attempts"] > 1,
        "trend_in_90%": 0.05 < rank < 0.95,
    }


if __name__ == "__main__":
    shares = replicate(one, range(100)).mean()
    print(shares.to_string())
    conclude(shares["converged"] >= 0.99 and shares["trend_in_90%"] >= 0.8)
