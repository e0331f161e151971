"""Simulation-based calibration of every Stan program. It writes the table that the docs show.

Words after the path pick the cases to run again; the other rows are kept.
The last case runs the GEV program without the Jacobian of its shape's interval, and must fail.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import pystanevt as pse
from pystanevt.backend.programs import Program, program
from pystanevt.extremes.problem.gev import GevProblem
from studies.records import ar1_errors, peaks_record, trend_record
from studies.running import conclude, replicate
from studies.trials import RATES, chain_trial, illness_model

SIMULATIONS = 1000
BROKEN = "GEV, 8 values, Jacobian removed"
_JACOBIAN = "return log(high - low) + "


def cases() -> dict[str, tuple[pse.Model, pd.DataFrame]]:
    """Return each case's model, and the rows that fix its covariates and gaps."""
    rng = np.random.default_rng(1)
    extremes = {"log_scale[Intercept]": pse.Normal(0.7, 0.3), "shape": pse.Normal(0, 0.3)}
    trend = extremes | {
        "location[centre]": pse.Normal(30, 1),
        "location[year]": pse.Normal(0, 0.03),
    }
    short = pse.GEV(
        "y ~ 1",
        prior=extremes | {"location[Intercept]": pse.Normal(30, 2), "shape": pse.Normal(0, 0.5)},
    )
    peaks, level = peaks_record(30, 3, 0.0, 0.0, rng)
    times = rng.choice([1, 1, 2, 5], 60).cumsum()
    chain = pd.DataFrame({"time": times, "state": rng.integers(3, size=60)})
    series = pd.DataFrame(
        {
            "t": times,
            "id": np.repeat([0, 1], 30),
            "x": rng.uniform(size=60),
            "y": ar1_errors(60, 0.5, rng),
        }
    )
    additive = {
        "beta[centre]": pse.Normal(0, 2),
        "beta[s(x)]": pse.Normal(0, 2),
        "sigma": pse.Gamma(4, 4),
        "smooth_sd[s(x)]": pse.Gamma(2, 2),
    }
    smooth = extremes | {
        "location[centre]": pse.Normal(30, 1),
        "location[s(year)]": pse.Normal(0, 0.03),
        "smooth_sd[location:s(year)]": pse.Gamma(2, 2),
    }
    excesses = extremes | {"rate": pse.Gamma(8, 4)}
    dry = extremes | {"location[Intercept]": pse.Normal(3, 1), "at_floor": pse.Beta(12, 28)}
    eight = trend_record(8, 0.0, rng)
    rates = {f"rate[{a},{b}]": pse.Gamma(2, 2 / rate) for (a, b), rate in RATES.items()}
    visits = pd.DataFrame({"id": np.arange(8).repeat(5), "years": np.tile([0, 1, 1.5, 3, 4], 8)})
    visits["state"], visits["age"] = (
        np.where(visits["id"] < 5, "well", "ill"),
        50 + 3 * visits["id"],
    )
    visits["arm"] = np.where(visits["id"] % 2, "drug", "control")
    return {
        "GEV with a smooth, 60 values": (
            pse.GEV("y ~ s(year, k=6)", prior=smooth),
            trend_record(60, 0.0, rng),
        ),
        "GEV, 8 values": (short, eight),
        "GEV with a trend, 15 values": (
            pse.GEV("y ~ year", prior=trend),
            trend_record(15, 0.0, rng),
        ),
        "GEV with dry years, 40 values": (
            pse.GEV("y ~ 1", floor=0, prior=dry),
            pd.DataFrame({"y": np.append(np.zeros(12), np.linspace(1, 9, 28))}),
        ),
        "Point process with a trend, 30 years": (
            pse.PointProcess(
                "y ~ year", threshold=level, exposure={"year": range(1991, 2021)}, prior=trend
            ),
            peaks,
        ),
        "GPD with rounded peaks, 30 years": (
            pse.GPD("y ~ 1", threshold=level, years=30, resolution=0.5, prior=excesses),
            peaks.assign(y=level + 0.25 + ((peaks["y"] - level) // 0.5) * 0.5),
        ),
        "Chain with gaps, RBF prior": (pse.MarkovChain(range(3), prior=pse.rbf_prior(3)), chain),
        "Chain with an ordered effect, patient effects and gaps": (
            pse.MarkovChain(
                range(3),
                series="id",
                covariates="~ arm + s(id, bs='re')",
                effects="ordered",
                effect_prior={
                    "beta[arm=drug]": pse.Normal(0, 0.5),
                    "smooth_sd[s(id)]": pse.Gamma(4, 10),
                },
            ),
            chain_trial(8, rng),
        ),
        "Multi-state, with deaths, censoring and tied effects": (
            illness_model(
                "~ arm + age",
                censored={"alive": ["well", "ill"]},
                effects={"arm": [("well", "dead"), ("ill", "dead")], "age": "ordered"},
                prior=rates | {"beta[age]": pse.Normal(0, 0.02)},
            ),
            visits.assign(state=visits["state"].mask(visits.index % 5 == 2, "alive")),
        ),
        "Additive, two series with gaps": (
            pse.GaussianAR1("y ~ s(x, k=6)", time="t", series="id", prior=additive),
            series,
        ),
        BROKEN: (short, eight),
    }


def without_jacobian() -> Program:
    """Return the GEV program without the log of its intervals' widths."""
    source = program("gev").source
    assert source.count(_JACOBIAN) == 1
    return Program("gev_without_jacobian", source.replace(_JACOBIAN, "return "))


def one(name: str) -> dict[str, object]:
    """Calibrate one case."""
    used = without_jacobian() if name == BROKEN else program("gev")
    with mock.patch.object(GevProblem, "program", used):
        result = pse.simulation_calibration(
            *cases()[name], simulations=SIMULATIONS, seed=1, method="nuts", progress=False
        )
    table = result.summary()
    return {
        "case": name,
        "parameters": len(table),
        "least p-value": f"{table['p_value'].min():.2g}",
        "90% intervals cover": f"{table['coverage'].min():.1%} to {table['coverage'].max():.1%}",
        "fits that failed checks": result.failed_checks,
        "uniform": "yes" if result.ok else "no",
    }


if __name__ == "__main__":
    path, words = Path(sys.argv[1]), sys.argv[2:] or [""]
    chosen = [name for name in cases() if any(word in name for word in words)]
    if BROKEN in chosen:
        without_jacobian().executable()
    results = replicate(one, chosen)
    rows = {line.split(" | ")[0][2:]: line for line in path.read_text().splitlines()}
    rows |= {cells[0]: f"| {' | '.join(cells)} |" for cells in results.astype(str).to_numpy()}
    heading = [f"| {' | '.join(cells)} |" for cells in (results, ["---"] * results.shape[1])]
    text = "\n".join(heading + [rows[name] for name in cases() if name in rows]) + "\n"
    print(text)
    path.write_text(text)
    conclude(((results["uniform"] == "yes") == (results["case"] != BROKEN)).all())
