"""Fit the same data again: under other assumptions, or by other methods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.checks.chains import acceptance_rates
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.extremes.return_levels import return_level
from pystanevt.inference.mle import maximise
from pystanevt.inputs import options
from pystanevt.priors import Beta, Fixed, Normal, Prior, Priors
from pystanevt.results.parts import refit
from pystanevt.results.summaries import describe, select, shown, summary

SHAPE_PRIORS = {
    "wide shape prior": Normal(0, 2),
    "narrow shape prior": Normal(0, 0.15),
    "flood shape prior": Beta(9, 6, -0.5, 0.5),
    "Gumbel": Fixed(0),
}


def sensitivity(
    fit: ExtremesParts,
    period: float = 100,
    *,
    at: Any = None,
    shape_priors: Mapping[str, Prior] | None = None,
    interval: float = 0.95,
) -> pd.DataFrame:
    """Refit under other priors for the shape, and without the record event.

    Parameters
    ----------
    period : float
        The return period of the design value, in years.
    at, interval
        As in `return_level`.
    shape_priors : dict, optional
        Priors by name. By default Normal(0, 2), Normal(0, 0.15), the prior of Martins and
        Stedinger for floods, and a Gumbel; none where a joint prior covers the shape.

    Returns
    -------
    pandas.DataFrame
        By case: the columns of `return_level`; ``change``, in the predictive level from that
        of this fit; the median ``shape``; and ``ok``, whether the refit passed its checks.
    """
    prepared, settings, sample = fit.prepared, fit.prepared.settings, fit.prepared.sample
    own = return_level(fit, options.number("period", period, 1), at=at, interval=interval)
    if shape_priors is None:
        in_joint_prior = "shape" in settings.stated and "shape" not in settings.prior
        shape_priors = {} if in_joint_prior else SHAPE_PRIORS
    cases = {}
    for name, prior in shape_priors.items():
        priors = Priors({**settings.prior, "shape": prior})
        cases[name] = prepared.build(replace(settings, prior=priors), sample)
    record = int(np.argmax(settings.sign * sample.observations.events.values))
    fewer = replace(sample, observations=sample.observations.without_event(record))
    cases["without the record event"] = prepared.build(settings, fewer)
    fits = {name: refit(fit, case, method="importance") for name, case in cases.items()}
    tables = {
        name: return_level(other, period, at=at, interval=interval).assign(
            change=lambda table: table["predictive"] - own["predictive"],
            shape=np.median(other.run.draws.flat("shape")),
            ok=other.run.diagnostics.ok,
        )
        for name, other in {"as fitted": fit, **fits}.items()
    }
    return pd.concat(tables, names=["case"]).droplevel(1)


def compare_mle(fit: ExtremesParts) -> pd.DataFrame:
    """Set the posterior beside maximum likelihood on the same rows.

    Returns
    -------
    pandas.DataFrame
        By parameter: the posterior's ``mean sd q2.5 q50 q97.5``, then ``mle`` and ``mle_se``.
    """
    estimates = _estimates(fit)
    table = describe(fit, select(fit)).drop(columns=["q25", "q75"])
    return table.assign(mle=estimates["estimate"], mle_se=estimates["se"])


def compare_samplers(fit: ExtremesParts) -> pd.DataFrame:
    """Fit the same rows by NUTS, Metropolis and Gibbs, and set them beside maximum likelihood.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, method)``: ``mean sd mcse ess_bulk r_hat``, and the sampler's mean
        ``acceptance``. For ``"mle"``, the first two are the estimate and its standard error.
    """
    names, tables = shown(fit, None, most=1000), {}
    for method in ("nuts", "metropolis", "gibbs"):
        other = fit if method == fit.run.method else refit(fit, method=method)
        table = summary(other, names)[["mean", "sd", "mcse", "ess_bulk", "r_hat"]]
        tables[method] = table.assign(acceptance=acceptance_rates(other).to_numpy().mean())
    if not any(formula.smooths for formula in fit.prepared.settings.formulas.values()):
        tables["mle"] = _estimates(fit).loc[names].set_axis(["mean", "sd"], axis=1)
    return pd.concat(tables, names=["method"]).swaplevel().loc[names]


def _estimates(fit: ExtremesParts) -> pd.DataFrame:
    return maximise(fit.model.problem(fit.prepared).likelihood()).estimates
