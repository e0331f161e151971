"""One small case of each model, for the tests that all must pass."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

import pystanevt as pse


@dataclass(frozen=True, eq=False)
class Case:
    model: pse.Model
    data: pd.DataFrame
    response: str
    score: str = "crps"


def _gev():
    maxima = pse.block_maxima(pse.datasets.phoenix().set_index("date")["tmax"], months=(7, 8))
    model = pse.GEV("tmax ~ year", prior={"shape": pse.Normal(0, 0.4)})
    return Case(model, maxima[["year", "tmax"]], "tmax")


_MAKERS = {"gev": _gev}
NAMES = list(_MAKERS)


@cache
def case(name):
    return _MAKERS[name]()


@cache
def fitted(name):
    return case(name).model.fit(case(name).data, seed=1)
