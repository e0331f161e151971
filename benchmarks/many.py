"""Many series against a plain Stan program and SciPy, and the memory of a large grid."""

import warnings
from collections.abc import Iterator

import pandas as pd
from scipy.stats import genextreme

import pystanevt as pse
from benchmarks.gev import plain_rate, record
from benchmarks.measure import Row, run_python, timed

_GRID = """
import numpy as np, pystanevt as pse, xarray as xr
from scipy.stats import genextreme
from benchmarks.measure import peak_gigabytes, timed
values = genextreme.rvs(0.1, 30 + np.arange(75) / 25, 2, size=({rows}, 100, 75), random_state=1)
grid = xr.DataArray(values, dims=["lat", "lon", "year"], coords={{"year": np.arange(1946, 2021)}})
model, wanted = pse.GEV("y ~ year"), {{"periods": 100, "at": {{"year": 2020}}}}
settings = {{"by": ["lat", "lon"], "seed": 1, "workers": 1, "progress": False, **wanted}}
pse.fit_many(model, grid[:1, :2], **settings)
many, seconds = timed(lambda: pse.fit_many(model, grid, **settings))
many.summary(), many.return_level(**wanted)
print(1000 * seconds / len(many), peak_gigabytes())
"""


def _series(size: int) -> Iterator[Row]:
    records = [record(size, seed) for seed in range(1000)]
    table = pd.concat(records, keys=range(1000), names=["site", None])
    many, seconds = timed(
        lambda: pse.fit_many(pse.GEV("y ~ year"), table, by="site", seed=1, progress=False)
    )
    checks = many.diagnostics
    case = f"1,000 trend series of {size}, {(checks['method'] == 'nuts').sum()} of them by NUTS"
    yield Row(
        case, "ESS/CPU s", checks["ess"].sum() / seconds, "plain Stan", plain_rate(size, 10), 25
    )
    with warnings.catch_warnings(action="ignore"):
        loop = timed(lambda: [genextreme.fit(each["y"]) for each in records[:200]])[1] * 5
    yield Row("The same", "CPU s", seconds, "genextreme.fit: no trend, no interval", loop)


def rows() -> Iterator[Row]:
    """Yield the comparisons. The workers' start and their CPU time count."""
    for size in (65, 150):
        yield from _series(size)
    (small, _), (large, memory) = (
        map(float, run_python(_GRID.format(rows=rows)).split()) for rows in (10, 100)
    )
    yield Row(
        "10,000 cells of 75 years, with a return level",
        "CPU ms a cell",
        large,
        "1,000 cells",
        small,
        0.9,
    )
    yield Row("The same", "GB", memory, "limit", 2, 1)
