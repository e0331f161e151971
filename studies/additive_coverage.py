"""At n = 100 and rho = 0.95, do 95% bands for the mean cover at least 90% of it?"""

import itertools

import numpy as np

import pystanevt as pse
from studies.records import parabola_record
from studies.running import conclude, converged, replicate


def one(case: tuple[bool, int]) -> dict[str, float]:
    """Fit one record, and return the share of its rows whose true mean is in the band."""
    x_is_time, seed = case
    record = parabola_record(np.random.default_rng([seed, x_is_time]), x_is_time=x_is_time)
    fit = pse.GaussianAR1("y ~ s(x)").fit(record, seed=seed, progress=False)
    band = fit.predict(kind="mean")
    return {
        "x_is_time": x_is_time,
        "covered": record["mean"].between(band["lower"], band["upper"]).mean(),
        "converged": converged(fit),
        "run_twice": fit.provenance["attempts"] > 1,
    }


if __name__ == "__main__":
    shares = (
        replicate(one, itertools.product((False, True), range(200))).groupby("x_is_time").mean()
    )
    print(shares.to_string())
    conclude((shares["covered"] >= 0.9).all())
