"""What every model can do."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import pandas as pd

from pystanevt.console import warn
from pystanevt.core.chunks import check_size
from pystanevt.core.layout import Layout
from pystanevt.core.posterior import Posterior
from pystanevt.core.sampling import Settings, sample
from pystanevt.errors import ConvergenceWarning, InputError
from pystanevt.inputs.columns import as_table
from pystanevt.inputs.options import choice

if TYPE_CHECKING:
    from pystanevt.core.results import Results

FitT = TypeVar("FitT", bound="Results")


class Model(ABC, Generic[FitT]):
    """An immutable specification. Settings go to the constructor, and data to `fit`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _fit_class: ClassVar[type[Any]]
    _methods: ClassVar[tuple[str, ...]] = ("auto", "nuts")
    _by_name: ClassVar[dict[str, type["Model[Any]"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Model._by_name[cls.__name__] = cls

    def fit(
        self,
        data: pd.DataFrame,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int = 1000,
        method: str = "auto",
        progress: bool | None = None,
        **options: Any,
    ) -> FitT:
        """Draw from the posterior, and check the draws.

        Parameters
        ----------
        data : pandas.DataFrame
            The observations. They are never modified.
        seed : int, optional
            The same seed gives the same draws. Without one, the fit records the seed it picked.
        chains, draws : int
            The number of chains, and of draws that each keeps.
        method : {"auto", "nuts", "importance", "metropolis", "gibbs"}
            ``"auto"`` makes exact draws where the model allows them, and otherwise runs NUTS.
            ``"importance"`` is far quicker, needs no Stan, and goes on to NUTS if its checks
            fail; a chain does not have it. The last two are for the extreme-value models.
        progress : bool, optional
            Whether to show progress. By default only long work shows it.
        **options
            ``warmup``, ``adapt_delta`` and ``max_treedepth`` tune NUTS, which is seldom needed.
            ``timeout`` limits each run of NUTS, in seconds. Metropolis and Gibbs take ``warmup``,
            their burn-in, and ``thin``.

        Returns
        -------
        Fit
            The results, all held in memory.

        Raises
        ------
        InputError
            If the data or an option cannot be used.

        Warns
        -----
        ConvergenceWarning
            If the fit fails its checks. NUTS is first run again with safer settings.
        """
        settings = Settings.read(seed, chains, draws, method, progress, options)
        return _warned(self._run(data, settings, prior_only=False))

    def sample_prior(
        self,
        data: pd.DataFrame,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int = 1000,
        method: str = "auto",
        progress: bool | None = None,
        **options: Any,
    ) -> FitT:
        """Draw from the prior, to see what the model believes before it meets the data.

        Parameters
        ----------
        data : pandas.DataFrame
            The rows that fix the covariates and the units of the default priors.
        seed, chains, draws, method, progress, **options
            As in `fit`.

        Returns
        -------
        Fit
            A fit whose every table and plot describes the prior.
        """
        settings = Settings.read(seed, chains, draws, method, progress, options)
        return _warned(self._run(data, settings, prior_only=True))

    def _run(self, data: pd.DataFrame, settings: Settings, *, prior_only: bool) -> FitT:
        choice("method", settings.method, self._methods)
        posterior = self._posterior(as_table(data), prior_only=prior_only)
        count = settings.chains * settings.draws * posterior.width
        check_size("The draws", count, "Ask for fewer draws.")
        return self._fit_class(self, posterior.data, posterior.state, sample(posterior, settings))

    @abstractmethod
    def _posterior(self, data: pd.DataFrame, *, prior_only: bool) -> Posterior:
        """Check the data, and join the model to them."""

    @abstractmethod
    def _layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        """Say how rows that are indexed from 0 may be cut into folds."""

    def _arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments, from which a saved model is rebuilt."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def _check_columns(**names: Any) -> None:
        """Refuse column names that are not text, or that give one column two roles."""
        for role, name in names.items():
            if not isinstance(name, str) and (name is not None or role == "state"):
                raise InputError(
                    f"{role} must be the name of a column, not a {type(name).__name__}."
                )
        given = [name for name in names.values() if name is not None]
        if len(set(given)) < len(given):
            raise InputError(f"{', '.join(names)} must be different columns, not {given}.")

    def _set(self, **checked: Any) -> None:
        """Store arguments in their checked form, while the frozen model is being built."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def as_model(model: Any) -> Model[Any]:
    """Return ``model`` if it is one."""
    if not isinstance(model, Model):
        hint = " Pass its .model." if hasattr(model, "model") else ""
        raise InputError(
            f"model must be a model such as pse.GEV(...), not a {type(model).__name__}.{hint}"
        )
    return model


def _warned(fit: FitT) -> FitT:
    if not fit.diagnostics.ok:
        message = "This fit failed its checks. " + " ".join(fit.diagnostics.problems)
        warn(message, ConvergenceWarning)
    return fit
