"""The change in an event's chance and size between two climates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.distributions.base import Distribution, variate_of_period
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.extremes.return_levels import period_of
from pystanevt.extremes.risks import complete_at
from pystanevt.inference import mode
from pystanevt.inference.problem import DensityProblem
from pystanevt.inputs import options
from pystanevt.results.tables import interval_table, per_draw_table

# With more draws than this share left out, those that remain are too few for a stable bound.
_MOST_UNDEFINED = 0.25
_PROPOSALS, _ROUNDS, _LEAST_ESS = 40_000, 5, 200


def attribution(
    fit: ExtremesParts,
    level: float | None = None,
    *,
    factual: Any,
    counterfactual: Any,
    period: float | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Say how much more likely and more intense an event is in one climate than in another.

    Parameters
    ----------
    level : float, optional
        The event, in the response's units.
    factual, counterfactual : dict or pandas.DataFrame
        The covariates of each climate, like ``{"warming": 1.2}`` and ``{"warming": 0}``.
    period : float, optional
        In place of ``level``: the event of this return period in the factual climate.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        As in `return_level`. An undefined ratio is NaN.

    Returns
    -------
    pandas.DataFrame
        ``median lower upper infinite_share undefined_share`` for the ``probability_ratio``,
        the ``intensity_change`` of an equally rare event (also in percent, with a fixed
        dispersion), and both return periods. A ratio is infinite in a draw whose counterfactual
        climate cannot give the event, and such draws are kept. It is undefined where neither
        climate can. Both shares are of all the draws. The ratio's quantiles are then conditional
        on the event being possible in one climate or the other, and the table's heading says so.
    """
    if (level is None) == (period is None):
        raise InputError("Describe the event by its level or by its period, and not by both.")
    if not fit.predictor.blocks.covariates:
        raise InputError("This model has no covariates, so its climate cannot change.")
    if level is not None:
        fit.predictor.check_levels(np.array([options.number("level", level)]))

    def changes(of: ExtremesParts) -> dict[str, np.ndarray]:
        now, then = _climate(of, factual, "factual"), _climate(of, counterfactual, "counterfactual")
        if level is None:
            event = now.value(variate_of_period(options.number("period", period, 1)))
        else:
            event = np.array([level], float)
        return _changes(now, then, event, proportional=of.prepared.settings.fixed_dispersion)

    found = changes(fit)
    values, names = np.vstack(list(found.values())), pd.Index(list(found), name="quantity")
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, values, names)
    undefined, by_quantity = np.isnan(values), list(values)
    if undefined[0].mean() > _MOST_UNDEFINED:
        by_quantity[0] = _given_defined(fit, lambda of: changes(of)["probability_ratio"][0])
    defined = (row if np.isnan(row).all() else row[~np.isnan(row)] for row in by_quantity)
    table = pd.concat([interval_table(row[None], interval) for row in defined]).set_axis(names)
    shares = {"infinite_share": np.isinf(values), "undefined_share": undefined}
    table = table.assign(**{name: marked.mean(axis=1) for name, marked in shares.items()})
    said = "the ratio is given that the event is possible" if undefined[0].any() else None
    return table.rename_axis(columns=said)


def _changes(
    now: Distribution, then: Distribution, event: np.ndarray, *, proportional: bool
) -> dict[str, np.ndarray]:
    chance_now, chance_then = now.exceedance(event), then.exceedance(event)
    rarity = np.clip(now.variate(event), -30, 30)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        found = {"probability_ratio": np.abs(chance_now / chance_then)}
        found["intensity_change"] = now.value(rarity) - then.value(rarity)
    if proportional:
        found["intensity_change_percent"] = 100 * (now.scale / then.scale - 1)
    found["factual_period"] = period_of(chance_now)
    found["counterfactual_period"] = period_of(chance_then)
    return found


def _given_defined(fit: ExtremesParts, ratio: Callable[[ExtremesParts], np.ndarray]) -> np.ndarray:
    """Draw the ratio afresh from the part of the posterior in which it is defined; NaN if none."""
    problem = cast(DensityProblem, fit.model.problem(fit.prepared, prior_only=fit.run.prior_only))
    proposal, rng = problem.mode, np.random.default_rng(fit.run.seed)
    rounds = []
    for _ in range(_ROUNDS):
        points, log_proposal = mode.student_draws(proposal, _PROPOSALS, 4, rng)
        with np.errstate(all="ignore"):
            draws = problem.draws(problem.variables(points[None]), rng)
            ratios = ratio(fit.model.assemble(fit.prepared, replace(fit.run, draws=draws)))
        log_weights = problem.log_posterior(points) - log_proposal
        log_weights[np.isnan(ratios)] = -np.inf
        if not np.isfinite(log_weights.max()):
            return np.array([np.nan])
        weights = np.exp(log_weights - log_weights.max())
        proposal = mode.refitted(proposal, points, weights)
        # Scaled to add up to its effective size, so that a poor round counts for little.
        rounds.append((ratios, weights * weights.sum() / (weights @ weights)))
    ratios, weights = np.hstack(rounds[1:])  # the first only finds the region
    if weights.sum() < _LEAST_ESS * (_ROUNDS - 1):
        return np.array([np.nan])
    # Evenly spaced quantiles add no noise of their own, as a random choice would.
    evenly, kept = (np.arange(_PROPOSALS) + 0.5) / _PROPOSALS, weights > 0
    return np.quantile(ratios[kept], evenly, weights=weights[kept], method="inverted_cdf")


def _climate(fit: ExtremesParts, at: Any, name: str) -> Distribution:
    rows, blocks = complete_at(fit, at, name)
    if len(rows) > 1:
        raise InputError(f"{name} is one climate: give a single value for each covariate.")
    return fit.predictor.yearly(blocks.at(rows))
