"""The difference that covariates make to an answer, or that between two fits."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov import quantities, ratios, rewards
from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.tables import summary_table
from pystanevt.results.parts import FitParts

_WITHOUT_MEAN = quantities.sojourn, quantities.first_passage, quantities.absorption_time
_IN_TIME = *_WITHOUT_MEAN, rewards.time_in_state
_OTHERS = (
    quantities.transitions,
    quantities.stationary,
    quantities.hitting,
    quantities.absorption,
    quantities.occupancy,
    rewards.rewards,
    ratios.rates,
)


def difference(
    fit: StateParts,
    other: Any,
    quantity: str = "transitions",
    *,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
    **arguments: Any,
) -> pd.DataFrame:
    """Return a quantity at some covariates, minus the same at others or in another fit.

    Parameters
    ----------
    other : dict, pandas.DataFrame or a fit
        The covariates to subtract, such as ``{"arm": "placebo"}``. Or a fit of other data, with the
        same states and step.
    quantity : str
        The name of a method such as ``"transitions"``, ``"sojourn"`` or ``"rewards"``.
    at : dict or pandas.DataFrame, optional
        The covariates to subtract from, such as ``{"arm": "drug"}``. With another fit, they hold
        for both.
    interval, per_draw
        As in `transitions`.
    **arguments
        Passed to that method.

    Returns
    -------
    pandas.DataFrame
        That method's table, for the difference, and ``probability``: the chance that it is
        above zero.
    """
    known: dict[str, Any] = {f.__name__: f for f in _OTHERS + _IN_TIME if hasattr(fit, f.__name__)}
    function = known[options.choice("quantity", quantity, known)]
    try:
        inspect.signature(function).bind(fit, **arguments)
    except TypeError as error:
        raise InputError(f"These are not the arguments of {quantity}(): {error}.") from None
    if isinstance(other, FitParts) or (
        fit.predictor.typical is None and not hasattr(other, "keys")
    ):
        _check_alike(fit, other)
        first, second = (function(each, at=at, per_draw=True, **arguments) for each in (fit, other))
        # Two fits with one seed have related draws, which would understate the spread.
        shuffled = np.resize(
            np.random.default_rng(fit.run.seed).permutation(len(second)), len(first)
        )
        subtracted = second.reindex(columns=first.columns).to_numpy()[shuffled]
    else:
        if len(fit.predictor.kernels(other, "other")[1]) > 1:
            raise InputError("other must be one setting of the covariates. at may have several.")
        first, second = (function(fit, at=each, per_draw=True, **arguments) for each in (at, other))
        subtracted = np.tile(second, first.shape[1] // second.shape[1])
    with np.errstate(invalid="ignore"):
        values = first.to_numpy() - subtracted
    kind = {"mean": function not in (*_WITHOUT_MEAN, ratios.rates), "in_time": function in _IN_TIME}
    table = summary_table(fit, values, first.columns, interval, per_draw, **kind)
    above = np.where(np.isnan(values[0]), np.nan, np.mean(values > 0, axis=0))
    return table if per_draw else table.assign(probability=above)


def _check_alike(fit: StateParts, other: Any) -> None:
    own, theirs = fit.prepared, getattr(other, "prepared", None)
    if (
        not isinstance(theirs, StateData)
        or type(theirs.settings) is not type(own.settings)
        or theirs.settings.states != own.settings.states
    ):
        kind = "Markov chain" if isinstance(own.settings, ChainSettings) else "MultiState model"
        raise InputError(f"other must be the fit of a {kind} with the same states.")
    if not np.isclose(theirs.clock.step, own.clock.step, rtol=0.01):
        steps = " and ".join(data.clock.describe(data.time_name) for data in (own, theirs))
        raise InputError(
            f"The fits have steps of {steps}. If their times are rounded, give both models the "
            "shorter step as step=. Otherwise give both the longer one, and keep only the rows "
            "whose times fall on it."
        )
