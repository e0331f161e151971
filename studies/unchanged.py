"""Show that a change moves no number: the same seeded fits, by two versions of the package.

``record FOLDER`` saves each fit and its answers. ``compare FOLDER``, run on the other version,
fits again and also opens the saved fits, and holds both to the recorded answers.
"""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pystanevt as pse

# Stan writes nine digits, and tails and differences of draws magnify the last of them.
TOLERANCE = 1e-5
Case = tuple[Any, pd.DataFrame, dict[str, Any]]
Question = Callable[[Any], Any]


def extremes_cases() -> dict[str, Case]:
    """Return a model, its data and the options of ``fit`` for each kind of likelihood."""
    daily, floods, rain = pse.datasets.phoenix(), pse.datasets.salt_river(), pse.datasets.seattle()
    tmax, summer = daily.set_index("date")["tmax"], {"months": (7, 8)}
    maxima = pse.block_maxima(tmax, **summer)
    maxima["era"] = np.where(maxima["year"] < 1970, "early", "late")
    bounded = floods.assign(high=np.where(floods["flow"] < 3000, 3000, np.nan), low=np.nan)
    bounded.loc[[3, 4], ["low", "high"]] = [[30_000, 50_000], [2000, np.nan]]
    months = daily.groupby(daily["date"].dt.to_period("M"))["tmax"].max().to_frame()
    joint = pse.MultivariateNormal([1, 0], [[1, -0.05], [-0.05, 0.04]])
    expert = pse.QuantilePrior([pse.Gamma(1160, 10), pse.Gamma(5, 2), pse.Gamma(3, 2)])
    peaks = pse.peaks_over_threshold(tmax, 112, **summer)
    varying = rain.assign(u=np.where(rain["date"].dt.month.between(5, 9), 8.0, 15.0))
    history = {"year": range(1880, 1924), "threshold": 150_000}
    cases = {
        "gev": (pse.GEV("tmax ~ year"), maxima),
        "gev scale and factor": (pse.GEV("tmax ~ era", scale="~ year"), maxima),
        "gev smooth": (pse.GEV("tmax ~ s(year, k=6)"), maxima),
        "gev minima": (
            pse.GEV("tmax ~ year", minima=True, resolution=1),
            pse.block_maxima(tmax, minima=True, **summer),
        ),
        "gev months": (pse.GEV("tmax ~ 1", blocks_per_year=2), months),
        "gev dispersion": (pse.GEV("flow ~ year", fixed_dispersion=True), floods),
        "gev history": (pse.GEV("flow ~ year", bounds=("low", "high"), history=history), bounded),
        "gev largest": (
            pse.GEV("tmax ~ year", block="year", largest=3),
            pse.block_maxima(tmax, largest=4, **summer),
        ),
        "gev joint": (
            pse.GEV("tmax ~ 1", prior={("log_scale[Intercept]", "shape"): joint}),
            maxima,
        ),
        "gev expert": (pse.GEV("tmax ~ 1", prior={"quantiles": expert}), maxima),
        "gev heavy": (
            pse.GEV(
                "flow ~ 1", prior={"shape": pse.Uniform(0.1, 1.5), "scale": pse.Gamma(2, 2e-4)}
            ),
            floods,
        ),
        "gumbel": (pse.GEV("tmax ~ year", prior={"shape": pse.Fixed(0)}), maxima),
        "point process": (
            pse.PointProcess("tmax ~ year", threshold=110, resolution=1, **summer),
            daily,
        ),
        "point process peaks": (
            pse.PointProcess("tmax ~ year", threshold=112, exposure={"year": range(1948, 1991)}),
            peaks,
        ),
        "point process varying": (pse.PointProcess("precipitation ~ 1", threshold="u"), varying),
        "gpd": (pse.GPD("precipitation ~ 1", threshold=15), rain),
        "gpd trend": (pse.GPD("tmax ~ year", threshold=110, resolution=1, **summer), daily),
        "gpd smooth": (pse.GPD("precipitation ~ s(tmax, k=5)", threshold="u"), varying),
        "gpd minima": (pse.GPD("tmin ~ 1", threshold=70, minima=True, **summer), daily),
    }
    found: dict[str, Case] = {name: (*case, {}) for name, case in cases.items()}
    for method in ("importance", "metropolis", "gibbs"):
        found[f"gev {method}"] = (*cases["gev"], {"method": method})
        found[f"gpd {method}"] = (*cases["gpd"], {"method": method})
    return found


def serial_cases() -> dict[str, Case]:
    """Return the cases of the chain and of the additive model."""
    weather, states = pse.datasets.seattle().head(500), ["dry", "light", "heavy"]
    weather["rain"] = pd.cut(weather["precipitation"], [-1, 0, 5, 999], labels=states)
    weather["id"] = np.arange(500) // 100
    holed = pse.make_missing(pse.make_missing(weather, "rain", 0.2, seed=1), "tmax", 0.1, seed=1)
    zoned = holed.assign(date=holed["date"].dt.tz_localize("America/Los_Angeles"))
    counts = pd.DataFrame([[36, 12, 6], [13, 9, 6], [5, 7, 12]], states, states)
    ending = pse.MarkovChain(range(3), series="id", forbidden=[(1, 0)], absorbing=[2])
    matrix = [[0.8, 0.15, 0.05], [0, 0.8, 0.2], [0, 0, 1]]
    panel = ending.sequences(matrix, 8, count=30, start=0, seed=1).data
    uneven = pse.datasets.nile().assign(t=np.random.default_rng(1).gamma(2, size=100).cumsum())
    chain = {"state": "rain", "time": "date"}
    cycle = "s(date, bs='cc', period=1, k=6)"
    cases = {
        "chain": (pse.MarkovChain(states, **chain), weather),
        "chain gaps": (pse.MarkovChain(states, series="id", **chain), zoned),
        "chain rbf": (pse.MarkovChain(states, prior=pse.rbf_prior(3, 0.2, 0.5), **chain), holed),
        "chain counts": (pse.MarkovChain(states), counts),
        "chain absorbing": (ending, pse.make_missing(panel, "state", 0.2, seed=1)),
        "additive": (pse.GaussianAR1("flow ~ s(year)", time="year"), pse.datasets.nile()),
        "additive cycle": (pse.GaussianAR1(f"tmax ~ date + {cycle}", time="date"), zoned),
        "additive panel": (
            pse.GaussianAR1("tmax ~ s(tmin, k=5) + s(id, bs='re')", time="date", series="id"),
            holed,
        ),
        "additive groups": (pse.GaussianAR1("tmax ~ s(tmin, k=5, by=rain)", rho=0), weather),
        "additive uneven": (pse.GaussianAR1("flow ~ year", time="t"), uneven),
    }
    found: dict[str, Case] = {name: (*case, {}) for name, case in cases.items()}
    found["chain nuts"] = (*cases["chain"], {"method": "nuts"})
    found["additive importance"] = (*cases["additive"], {"method": "importance"})
    return found


def questions(fit: Any, data: pd.DataFrame) -> dict[str, Question]:
    """Return what is asked of a fit, through public names alone."""
    plain = ["draws", "summary", "predict", "waic", "dic", "loo", "pit", "predictive_check"]
    plain += ["prior_posterior", "geweke"]
    test = data.tail(max(len(data) // 4, 10))
    asked: dict[str, Question] = {
        "data": lambda f: f.data,
        "priors": lambda f: f.priors.astype(str),
        "verdict": lambda f: pd.Series([f.method, f.diagnostics.ok, len(f.diagnostics.notes)]),
        "score": lambda f: f.score(test),
        "held-out pit": lambda f: f.pit(test),
        "simulate": lambda f: f.simulate(draws=5, seed=1).to_pandas(),
        "prior": lambda f: f.model.sample_prior(data, seed=1, draws=50).draws(),
        "forward": lambda f: pse.cross_validate(
            f.model, data, scheme="forward", folds=2, seed=1, draws=200
        ).summary(),
    }
    if isinstance(fit, pse.ExtremesFit):
        plain += ["residual_quantiles", "predictive_bands", "compare_mle"]
        now, then = fit.data.tail(1), fit.data.head(1)
        level = float(fit.return_level(20, at=now)["median"].iloc[0])
        asked |= {
            "return_level": lambda f: f.return_level([2, 100], at=now),
            "return_period": lambda f: f.return_period(level, at=now),
            "observed_levels": lambda f: f.observed_levels(at=now),
            "densities": lambda f: f.predictive_densities(now),
            "risk": lambda f: f.exceedance_risk(level, at=f.data.tail(3), years=30),
            "life": lambda f: f.design_life_level(0.1, at=f.data.tail(3), years=30),
            "attribution": lambda f: f.attribution(level, factual=now, counterfactual=then),
            "sensitivity": lambda f: f.sensitivity(at=now),
        }
    elif isinstance(fit, pse.MarkovFit):
        plain += ["counts", "transition_matrix", "stationary", "sojourn", "first_passage"]
        plain += ["hitting", "absorption", "absorption_time", "impute", "histograms"]
        asked |= {
            "transitions": lambda f: f.transitions(5, per_draw=True),
            "occupancy": lambda f: f.occupancy(4, start=f.model.states[0]),
            "difference": lambda f: f.difference(f, "sojourn", per_draw=True),
            "sequences": lambda f: f.sequences(20, seed=1).data,
        }
    else:
        plain += ["terms", "derivatives", "edf", "correlation_time", "impute", "residuals"]
        plain += ["residual_quantiles", "residual_autocorrelation"]
        asked |= {
            "checks": lambda f: f.residual_checks().drop(columns="finding"),
            "spread": lambda f: f.residual_spread().reset_index(drop=True),
            "band": lambda f: f.predict(test, kind="mean", simultaneous=True),
            "conditional": lambda f: f.predict(kind="conditional"),
            "paths": lambda f: f.simulate(kind="conditional", draws=3, seed=1).to_pandas(),
            "snapshot": lambda f: f.snapshot(seed=1, hold=True),
        }
    return asked | {name: lambda f, name=name: getattr(f, name)() for name in plain}


def answers(fit: Any, data: pd.DataFrame) -> dict[str, pd.DataFrame | None]:
    """Return each answer as a table, or None where the fit refuses the question."""
    found: dict[str, pd.DataFrame | None] = {}
    for name, ask in questions(fit, data).items():
        try:
            answer = ask(fit)
            found[name] = pd.DataFrame(getattr(answer, "pointwise", answer))
        except (pse.InputError, pse.SamplingError):
            found[name] = None
    return found


def distance(old: pd.DataFrame | None, new: pd.DataFrame | None) -> float:
    """Return the largest difference, relative to the size of the number or of its column."""
    if old is None or new is None:
        return 0.0 if old is new else np.inf
    if not (old.index.equals(new.index) and old.columns.equals(new.columns)):
        return np.inf
    if not old.select_dtypes(exclude="float").equals(new.select_dtypes(exclude="float")):
        return np.inf
    a, b = (table.select_dtypes("float").to_numpy() for table in (old, new))
    size = np.fmax(np.abs(a), np.nanmedian(np.where(np.isfinite(a), np.abs(a), np.nan), axis=0))
    gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b) / np.fmax(size, 1e-9))
    return float(np.nan_to_num(gaps, nan=np.inf).max(initial=0))


def differences(folder: Path, cases: dict[str, Case]) -> Iterator[tuple[str, str, float]]:
    """Yield each case's fresh and saved fit, with each answer's distance from the record."""
    for name, (model, data, options) in cases.items():
        recorded = pickle.loads((folder / f"{name}.pickle").read_bytes())
        fits = {name: model.fit(data, seed=1, **options)}
        fits[f"{name}, saved"] = pse.load(folder / f"{name}.nc")
        for label, fit in fits.items():
            for question, answer in answers(fit, data).items():
                yield label, question, distance(recorded[question], answer)


def main(action: str, folder: Path, *words: str) -> None:
    """Record or compare every case, or those whose names hold one of the ``words``."""
    cases = extremes_cases() | serial_cases()
    cases = {name: case for name, case in cases.items() if any(w in name for w in words or [""])}
    if action == "record":
        folder.mkdir(parents=True, exist_ok=True)
        for name, (model, data, options) in cases.items():
            fit = model.fit(data, seed=1, **options)
            fit.save(folder / f"{name}.nc")
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(answers(fit, data)))
        return
    table = pd.DataFrame(differences(folder, cases), columns=["case", "answer", "distance"])
    moved = table[table["distance"] > TOLERANCE]
    print(moved.to_string() if len(moved) else table.nlargest(3, "distance").to_string())
    print(f"{len(moved)} of {len(table):,} answers of {len(cases)} cases moved by over {TOLERANCE}")
    sys.exit(len(moved) > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
