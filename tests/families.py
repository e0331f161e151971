"""One small case of each model, for the tests that all must pass."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import pystanevt as pse
from studies.trials import chain_trial, illness_trial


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


def _multistate():
    rng = np.random.default_rng(1)
    visits = illness_trial(60, rng).query("state != 'dead'")[["id", "state", "arm"]]
    visits["years"] = visits.groupby("id").cumcount().map(lambda visit: visit - visit % 2 / 2)
    model = pse.MultiState(
        ["well", "ill"],
        [("well", "ill"), ("ill", "well")],
        time="years",
        series="id",
        covariates="~ arm",
    )
    return Case(model, _long_series(visits), "state", "rps")


def _long_series(visits):
    """Keep series of seven visits or more, so that the last six rows all follow another."""
    return visits[visits.groupby("id")["years"].transform("size") >= 7].reset_index(drop=True)


def _covariate_chain():
    model = pse.MarkovChain(range(3), series="id", covariates="~ arm", effects="ordered")
    data = chain_trial(30, np.random.default_rng(1), missed=0).drop(index=[20, 21, 50, 90])
    return Case(model, data, "state", "rps")


def _additive():
    weather = pse.datasets.seattle().head(730)[["date", "tmax"]].drop(index=[20, 21, 50, 90])
    model = pse.GaussianAR1("tmax ~ date + s(date, bs='cc', period=1, k=6)", time="date")
    return Case(model, weather.iloc[::3], "tmax")


_MAKERS = {"gev": _gev, "markov": _markov, "additive": _additive}
NAMES = list(_MAKERS)
# Their rows are not their observations, so some of the checks' tests cannot apply.
THRESHOLD_NAMES = ["point_process", "gpd"]
PANEL_NAMES = ["multistate", "covariate_chain"]
ALL_NAMES = NAMES + THRESHOLD_NAMES + PANEL_NAMES
_MAKERS |= {
    "multistate": _multistate,
    "covariate_chain": _covariate_chain,
    "point_process": lambda: Case(pse.PointProcess("tmax ~ year", **_SUMMER), _summers(), "tmax"),
    "gpd": lambda: Case(pse.GPD("tmax ~ year", **_SUMMER), _summers(), "tmax"),
}


@cache
def case(name):
    return _MAKERS[name]()


@cache
def fitted(name):
    return case(name).model.fit(case(name).data, seed=1)
