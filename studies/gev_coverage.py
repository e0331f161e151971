"""Does the 90% interval of the last year's 100-year level cover the truth 85 to 95% of the time?"""

import itertools

import numpy as np
from scipy.stats import genextreme

import pystanevt as pse
from studies.records import LOCATION, SCALE, trend_record
from studies.running import conclude, replicate

RECORDS = 1000


def one(case: tuple[int, tuple[int, float, int]]) -> dict[str, float]:
    """Fit one record with a trend, and say where the true level lies."""
    seed, (size, shape, _) = case
    record = trend_record(size, shape, np.random.default_rng(seed))
    fit = pse.GEV("y ~ year").fit(record, seed=seed, progress=False)
    level = fit.return_level(100, at={"year": 2020}, interval=0.9).iloc[0]
    truth = genextreme.isf(0.01, -shape, LOCATION, SCALE)
    covered, above = level["lower"] <= truth <= level["upper"], truth > level["upper"]
    return {"size": size, "shape": shape, "covered": covered, "truth_above": above}


if __name__ == "__main__":
    cases = enumerate(itertools.product((30, 100), (-0.3, 0.0, 0.3), range(RECORDS)))
    shares = replicate(one, cases).groupby(["size", "shape"]).mean()
    print(shares.to_string())
    conclude(shares["covered"].between(0.85, 0.95).all())
