"""What every model can do."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import pandas as pd

from pystanevt.chunks import check_size
from pystanevt.console import warn
from pystanevt.errors import ConvergenceWarning, InputError, MisfitWarning
from pystanevt.inference.diagnostics import Diagnostics
from pystanevt.inference.problem import Problem
from pystanevt.inference.sampling import Run, Settings, sample
from pystanevt.inputs.codes import Missing, declare
from pystanevt.inputs.columns import as_table, column, has_column, refuse_empty, without_empty_rows
from pystanevt.inputs.layout import Layout
from pystanevt.inputs.options import choice
from pystanevt.protocols import PreparedData
from pystanevt.stored import stored


class _Judged(Protocol):
    @property
    def diagnostics(self) -> Diagnostics: ...


DataT = TypeVar("DataT", bound=PreparedData)
FitT_co = TypeVar("FitT_co", bound=_Judged, covariant=True)


class Model(ABC, Generic[DataT, FitT_co]):
    """An immutable specification. Settings go to the constructor, and data to `fit`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    methods: ClassVar[tuple[str, ...]] = ("auto", "nuts")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        stored(cls)

    def fit(
        self,
        data: Any,
        *,
        missing: Missing = None,
        seed: int | None = None,
        chains: int = 4,
        draws: int = 1000,
        method: str = "auto",
        progress: bool | None = None,
        **options: Any,
    ) -> FitT_co:
        """Draw from the posterior, and check the draws.

        Parameters
        ----------
        data : table
            The observations, which are never modified: a pandas or polars DataFrame, an Arrow
            table, a Series, or one cell of an xarray grid.
        missing : float, list or dict, optional
            The codes that stand for missing data, like ``[-9999]`` for every column or
            ``{"flow": [-9999]}`` for one; ``[]`` says that there are none. Without it, a value
            that looks like a code is refused.
        seed : int, optional
            The same seed gives the same draws. Without one, the fit records the seed it picked.
        chains, draws : int
            The number of chains, and of draws that each keeps.
        method : {"auto", "nuts", "importance", "metropolis", "gibbs"}
            ``"auto"`` makes exact draws where the model allows them, and otherwise runs NUTS.
            For a `MultiState`, or a chain with covariates, it tries importance sampling first
            wherever NUTS would be slow.
            ``"importance"`` is far quicker, needs no Stan, and goes on to NUTS if its checks
            fail; a chain has it only with covariates. The last two are for extreme values.
        progress : bool, optional
            Whether to show progress. By default only long work shows it.
        **options
            ``warmup``, ``adapt_delta`` and ``max_treedepth`` tune NUTS, which is seldom needed.
            ``timeout`` limits each run, in seconds. Metropolis and Gibbs take ``warmup``, their
            burn-in, and ``thin``.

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
            If the draws fail their checks. NUTS is first run again with safer settings.
        MisfitWarning
            If the model does not suit the data.
        """
        settings = Settings.read(seed, chains, draws, method, progress, options)
        return self._fit(read_table(self, data, missing), settings, prior_only=False)

    def sample_prior(
        self,
        data: Any,
        *,
        missing: Missing = None,
        seed: int | None = None,
        chains: int = 4,
        draws: int = 1000,
        method: str = "auto",
        progress: bool | None = None,
        **options: Any,
    ) -> FitT_co:
        """Draw from the prior, to see what the model believes before it meets the data.

        Parameters
        ----------
        data : table
            The rows that fix the covariates and the units of the default priors.
        missing, seed, chains, draws, method, progress, **options
            As in `fit`.

        Returns
        -------
        Fit
            A fit whose every table and plot describes the prior.
        """
        settings = Settings.read(seed, chains, draws, method, progress, options)
        return self._fit(read_table(self, data, missing), settings, prior_only=True)

    # What follows is for the package, and for those who add a model: see docs/architecture.md.

    @abstractmethod
    def prepare(self, data: pd.DataFrame) -> DataT:
        """Check the user's table, and return the prepared data."""

    @abstractmethod
    def problem(
        self, prepared: DataT, *, prior_only: bool = False, omit: int | None = None
    ) -> Problem:
        """Return what the samplers need, perhaps without one term of the likelihood."""

    @abstractmethod
    def assemble(self, prepared: DataT, run: Run) -> FitT_co:
        """Return the fit of these draws, with its predictor."""

    @abstractmethod
    def equations(self) -> list[str]:
        """Return a few lines that state the model."""

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        """Say how rows that are indexed from 0 may be cut into folds."""
        raise InputError("This model cannot be cross-validated. Use fit.loo().")

    def prepare_simulated(self, simulated: pd.DataFrame, like: DataT) -> DataT:
        """Prepare rows that a predictor has simulated in the image of other prepared data."""
        return self.prepare(simulated)

    def named_values(self, values: Any) -> Any:
        """Return parameter values by name, from any form of them that is the model's own."""
        return values

    @property
    def response(self) -> str | None:
        """The column of measurements, or None if the observations are not numbers."""
        return None

    def _fit(self, data: pd.DataFrame, settings: Settings, *, prior_only: bool) -> FitT_co:
        fit = self.assemble(*prepare_and_sample(self, data, settings, prior_only=prior_only))
        if problems := fit.diagnostics.problems:
            warn(" ".join(["This fit failed its checks.", *problems]), ConvergenceWarning)
        if misfits := fit.diagnostics.misfits:
            warn(" ".join(["The model does not suit the data.", *misfits]), MisfitWarning)
        return fit

    def _set(self, **checked: Any) -> None:
        """Store arguments in their checked form, while the frozen model is being built."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)


AnyModel = Model[Any, Any]


def as_model(model: Any) -> AnyModel:
    """Return ``model`` if it is one."""
    if not isinstance(model, Model):
        hint = " Pass its .model." if hasattr(model, "model") else ""
        raise InputError(
            f"model must be a model such as pse.GEV(...), not a {type(model).__name__}.{hint}"
        )
    return model


def read_table(model: AnyModel, data: Any, missing: Missing = None) -> pd.DataFrame:
    """Return the user's table, with NaN for the ``missing`` codes.

    Its empty rows are gaps, unless a column gives the time.
    """
    table = declare(as_table(data), missing)
    # A censored value has its bounds in place of a response.
    if model.response and has_column(table, model.response) and not getattr(model, "bounds", None):
        advice = "Check how the file was read, or name another response in the formula."
        refuse_empty(column(table, model.response), advice)
    return without_empty_rows(table, getattr(model, "time", None))


def prepare_and_sample(
    model: Model[DataT, Any], data: pd.DataFrame, settings: Settings, *, prior_only: bool = False
) -> tuple[DataT, Run]:
    """Draw from the posterior of a table from `read_table`, with no warning if the checks fail."""
    choice("method", settings.method, model.methods)
    prepared = model.prepare(data)
    problem = model.problem(prepared, prior_only=prior_only)
    numbers = settings.chains * settings.draws * problem.width
    check_size("The draws", numbers, "Ask for fewer draws.")
    return prepared, sample(problem, settings)
