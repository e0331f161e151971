"""What every part of an extreme-value fit builds on: its laws, its evidence and its likelihood."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pystanevt.console import warn
from pystanevt.core.chunks import chunks
from pystanevt.core.linear import coefficient_draws
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.distribution import Gev, log_event_between
from pystanevt.extremes.evidence import SHARED, Evidence, Reading
from pystanevt.extremes.laws import Laws
from pystanevt.extremes.posterior import ExtremesPosterior
from pystanevt.fit import Fit
from pystanevt.formula.covariates import distinct_rows, read_like
from pystanevt.formula.design import Design
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows

_DRAWS_FOR_A_MEDIAN = 500


class Positions(NamedTuple):
    """The events, least extreme first, and how many are expected ``beyond`` each in a block."""

    values: pd.Series
    variates: np.ndarray
    beyond: np.ndarray
    at_risk: np.ndarray  # the blocks in which an event so extreme would have been seen


class ExtremesResults(Fit):
    """The base of an extreme-value fit."""

    @cached_property
    def _laws(self) -> Laws:
        """The laws of a block's extreme."""
        model, draws = self.model, self._run.draws
        location, scale = model._formulas
        designs = {
            "location": Design.restore(location, self._state["location"]),
            "log_scale": Design.restore(scale, self._state["scale"]),
        }
        labels = ["log_scale"] if model._excesses else list(designs)
        return Laws(
            designs,
            {label: coefficient_draws(label, designs[label], draws) for label in labels},
            self._flat("shape"),
            model._sign,
            model.fixed_dispersion,
            self._flat("rate") if model._excesses else None,
        )

    @property
    def _event_laws(self) -> Laws:
        """The laws of the observations themselves."""
        return self._laws

    @property
    def _reading(self) -> Reading:
        kept = {
            name: value
            for name, value in self._state.items()
            if name not in ("location", "scale", "priors")
        }
        return Reading(self._data, kept, self.diagnostics.notes)

    @cached_property
    def _evidence(self) -> Evidence:
        return self.model._evidence(self._reading)

    def _posterior_again(
        self, *, prior_only: bool = False, omit: int | None = None
    ) -> ExtremesPosterior:
        return ExtremesPosterior(self.model, self._reading, prior_only=prior_only, omit=omit)

    def _yearly(self, block: Gev) -> Gev:
        return block.over(self.model.blocks_per_year)

    def _at(self, at: Any, name: str = "at") -> pd.DataFrame:
        """Return the rows at which a level is asked for, numbered from 0."""
        covariates = self._laws.covariates
        if at is None and covariates:
            example = {key: self._data[key].tolist()[-1] for key in covariates}
            raise InputError(
                f"In this model the answer depends on {options.listing(covariates)}. "
                f"Say where you want it, like {name}={example}."
            )
        if isinstance(at, dict):
            for key in set(at) - set(covariates) if covariates else ():
                raise options.unknown("covariate", key, covariates)
        rows = pd.DataFrame(index=[0]) if at is None else as_rows(at, name)
        return self._read(rows, covariates).reset_index(drop=True)

    def _read(self, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        rows = read_like(table, self._data, names)
        for design in self._laws.designs.values():
            design.warn_of_extrapolation(rows)
        return rows

    def _within_reach(self, levels: np.ndarray) -> np.ndarray:
        """Say which levels the model describes."""
        return np.ones(len(levels), bool)

    def _check_levels(self, levels: np.ndarray) -> None:
        if not self._within_reach(levels).all():
            warn(
                "Some levels fall short of the threshold, where the model has seen no data. "
                "Ask about rarer events, or fit a threshold that is passed more often.",
                ExtrapolationWarning,
            )

    def _variates(self, frame: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """Return the posterior median of each value's Gumbel variate."""
        few = slice(None, None, max(1, self._size // _DRAWS_FOR_A_MEDIAN))
        laws = self._laws.take(few)
        return laws.apply(
            frame, 1, lambda g, at: np.median(g.variate(values[at, None]), axis=1)[:, None]
        )[:, 0]

    @cached_property
    def _positions(self) -> Positions:
        """Estimate the intensity as Nelson and Aalen did, going down from the largest event."""
        evidence = self._evidence
        events, limits = evidence.events, evidence.limits
        variates = self._variates(events.frame, events.values)
        order = np.argsort(
            variates if self._laws.covariates else self.model._sign * events.values, kind="stable"
        )
        variates, at_risk = variates[order], evidence.maxima * np.arange(1.0, len(order) + 1)
        if self.model._excesses:
            at_risk += limits.blocks.sum()
        elif len(limits):
            unpassed = self._variates(limits.frame, limits.level)
            below = np.searchsorted(np.sort(unpassed), variates + 1e-9)
            at_risk += np.append(0, limits.blocks[np.argsort(unpassed)].cumsum())[below]
        at_risk = np.maximum(at_risk, 1)
        beyond = np.cumsum(1 / at_risk[::-1])[::-1] - 0.44 / at_risk
        values = pd.Series(events.values[order], events.frame.index[order])
        return Positions(values, variates, beyond, at_risk)

    def _observed(self) -> tuple[str, np.ndarray]:
        """Return each unit's most extreme value; missing where it has no event."""
        events, sign = self._evidence.events, self.model._sign
        tops = np.full(self._evidence.units, np.nan)
        np.fmax.at(tops, events.unit, sign * events.values)
        return self.model._response, sign * tops

    def _log_likelihood(self, observations: slice) -> np.ndarray:
        evidence, laws = self._evidence, self._laws
        wanted = np.zeros(evidence.units, bool)
        wanted[observations] = True
        first, part = int(wanted.argmax()), evidence.of(wanted)
        events, limits, maxima = part.events, part.limits, part.maxima

        def of_events(g: Gev, at: np.ndarray) -> np.ndarray:
            near, exact = events.near[at, None], events.exact[at, None]
            if exact.all():
                return g.log_pdf(near, maxima=maxima)
            far = g.intensity(events.far[at, None])
            with np.errstate(invalid="ignore"):
                between = log_event_between(g.intensity(near) - far, maxima=maxima) - (
                    far if maxima else 0
                )
            return np.where(
                exact, g.log_pdf(near, maxima=maxima), np.where(np.isnan(between), -np.inf, between)
            )

        result = np.zeros((wanted.sum(), self._size))
        np.add.at(result, events.unit - first, laws.apply(events.frame, self._size, of_events))
        # Equal rows of different units, such as the days of each year, are worked out once.
        keys = limits.frame[[] if laws.rate is not None else laws.covariates]
        distinct, which = distinct_rows(
            keys.set_axis(range(keys.shape[1]), axis=1).assign(level=limits.level)
        )
        shares = np.zeros((len(result) + 1, len(distinct)))
        np.add.at(
            shares, (np.where(limits.unit == SHARED, -1, limits.unit - first), which), limits.blocks
        )
        shares = shares[:-1] + shares[-1] / len(result)
        if laws.rate is not None:
            return result - shares.sum(axis=1)[:, None] * laws.rate
        for some in chunks(len(distinct), self._size, 500_000):
            rows = limits.take(distinct[some])
            beyond = laws.at(rows.frame).intensity(rows.level[:, None])
            result -= shares[:, some] @ np.minimum(beyond, 1e300)
        return result
