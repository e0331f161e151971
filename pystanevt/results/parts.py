"""The four parts of a fit, and the ways to make another fit from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inference.diagnostics import Diagnostics
from pystanevt.inference.sampling import Run, Settings, sample
from pystanevt.model import AnyModel
from pystanevt.protocols import Predictor, PreparedData

ModelT_co = TypeVar("ModelT_co", bound=AnyModel, covariant=True)
DataT_co = TypeVar("DataT_co", bound=PreparedData, covariant=True)
PredictorT_co = TypeVar("PredictorT_co", bound=Predictor, covariant=True)


@dataclass(frozen=True, repr=False, eq=False)
class FitParts(Generic[ModelT_co, DataT_co, PredictorT_co]):
    """What a fit has. The functions that do a fit's work take this, and never a `Fit`."""

    model: ModelT_co
    prepared: DataT_co
    run: Run
    predictor: PredictorT_co

    @property
    def one_scale(self) -> bool:
        """Whether all the parameters can share an axis in a figure."""
        return False

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The verdict: ``.ok`` and ``.problems`` of the draws, ``.misfits``, and ``.notes``."""
        misfits = [] if self.run.prior_only else self.predictor.misfits()
        return replace(self.run.diagnostics, misfits=misfits)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.model.assemble, (self.prepared, self.run)


AnyFit = FitParts[AnyModel, PreparedData, Predictor]
FitT = TypeVar("FitT", bound=AnyFit)


def refit(
    fit: FitT,
    prepared: PreparedData | None = None,
    *,
    method: str = "auto",
    draws: int = 1000,
    prior_only: bool = False,
    omit: int | None = None,
) -> FitT:
    """Sample again with the fit's seed, silently: for other data, or without a term."""
    prepared = prepared or fit.prepared
    problem = fit.model.problem(prepared, prior_only=prior_only, omit=omit)
    run = sample(problem, Settings(fit.run.seed, 4, draws, method, False, {}))
    return fit.model.assemble(prepared, run)


def with_draws(fit: FitT, change: Callable[[np.ndarray], np.ndarray]) -> FitT:
    """Return the fit with each array of draws ``(chain, draw, ...)`` changed."""
    return fit.model.assemble(fit.prepared, replace(fit.run, draws=fit.run.draws.map(change)))


def thinned(fit: FitT, most: int) -> FitT:
    """Return the fit with about so many draws at most."""
    step = -(-fit.run.draws.size // most)
    return fit if step == 1 else with_draws(fit, lambda values: values[:, ::step])


def require_posterior(fit: AnyFit, what: str) -> None:
    """Refuse draws from the prior."""
    if fit.run.prior_only:
        raise InputError(f"These are draws from the prior. {what} needs a posterior.")
