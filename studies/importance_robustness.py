"""Do the quantiles that fit_many gives lie within three Monte Carlo errors of long NUTS runs'?"""

import numpy as np
import pandas as pd

import pystanevt as pse
from pystanevt.inference import arviz_bridge
from studies.records import trend_record
from studies.running import conclude, replicate

POINTS = np.array([0.025, 0.5, 0.975])


def quantities(fit: pse.Fit) -> np.ndarray:
    """Return the draws of each parameter, and of the last year's 100-year level."""
    p = fit.draws()
    location = p["location[Intercept]"] + p["location[year]"] * fit.data["year"].max()
    level = location + p["scale"] * ((-np.log(0.99)) ** -p["shape"] - 1) / p["shape"]
    return np.column_stack([p.drop(columns="log_scale[Intercept]"), level])


def against_nuts(case: tuple[int, pd.DataFrame]) -> dict[str, float]:
    """Return the share of a record's quantiles that agree. Errors are measured in probability."""
    seed, record = case
    model = pse.GEV("y ~ year")
    quick = model.fit(record, seed=seed, method="importance", progress=False)
    long = quantities(model.fit(record, seed=seed, draws=5000, adapt_delta=0.9, progress=False))
    below = long[:, :, None] <= np.quantile(quantities(quick), POINTS, axis=0).T
    long_ess = arviz_bridge.ess_bulk(below.reshape(4, 5000, -1).astype(float)).reshape(-1, 3)
    errors = np.sqrt(POINTS * (1 - POINTS) * (1 / quick.diagnostics.min_ess + 1 / long_ess))
    z = np.abs(below.mean(axis=0) - POINTS) / errors
    return {
        "agree": np.mean(z < 3),
        "level_agrees": np.mean(z[-1] < 3),
        "fell_back": quick.method == "nuts",
    }


def simulated(seed: int) -> tuple[int, pd.DataFrame]:
    """Return a record of 20 to 150 years, with a shape of -0.5 to 0.6."""
    rng = np.random.default_rng([7, seed])
    return seed, trend_record(int(rng.integers(20, 151)), rng.uniform(-0.5, 0.6), rng)


if __name__ == "__main__":
    shares = replicate(against_nuts, map(simulated, range(500))).mean()
    print(shares.to_string())
    conclude(shares[["agree", "level_agrees"]].min() >= 0.99)
