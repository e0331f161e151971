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


_SUMMER = {"threshold": 110, "months": (7, 8), "resolution": 1}


def _summers():
    daily = pse.datasets.phoenix()[["date", "tmax"]]
    return daily.assign(year=daily["date"].dt.year)


def _markov():
    weather = pse.datasets.seattle().head(200)
    rain = pd.cut(weather["precipitation"], [-1, 0, 5, 999], labels=["dry", "light", "heavy"])
    data = weather[["date"]].assign(rain=rain.astype(object)).drop(index=[20, 21, 50, 90])
    model = pse.MarkovChain(["dry", "light", "heavy"], state="rain", time="date")
    return Case(model, data, "rain", "rps")


def _additive():
    weather = pse.datasets.seattle().head(730)[["date", "tmax"]].drop(index=[20, 21, 50, 90])
    model = pse.GaussianAR1("tmax ~ date + s(date, bs='cc', period=1, k=6)", time="date")
    return Case(model, weather.iloc[::3], "tmax")


_MAKERS = {"gev": _gev, "markov": _markov, "additive": _additive}
NAMES = list(_MAKERS)
# Their rows are not their observations, so some of the checks' tests cannot apply.
THRESHOLD_NAMES = ["point_process", "gpd"]
_MAKERS |= {
    "point_process": lambda: Case(pse.PointProcess("tmax ~ year", **_SUMMER), _summers(), "tmax"),
    "gpd": lambda: Case(pse.GPD("tmax ~ year", **_SUMMER), _summers(), "tmax"),
}


@cache
def case(name):
    return _MAKERS[name]()


@cache
def fitted(name):
    return case(name).model.fit(case(name).data, seed=1)
