"""The work on each series, wherever it runs. It depends on nothing but the series itself."""

import hashlib
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.core.model import Model
from pystanevt.core.sampling import Settings
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.inputs.columns import label_text


@dataclass(frozen=True)
class Task:
    """One series. ``key`` stands for its label and its rows in a checkpoint."""

    place: int
    label: Any
    table: pd.DataFrame
    key: str = ""


@dataclass(frozen=True)
class Outcome:
    """What is kept of a series: plain values that a checkpoint can hold, and perhaps its fit."""

    place: int
    key: str
    record: dict[str, Any]
    fit: Any = None

    @classmethod
    def without_fit(cls, place: int, key: str, status: str, reason: str) -> "Outcome":
        """Return the outcome of a series that has no draws."""
        return cls(place, key, {"diagnostics": {"status": status, "reason": reason}})


@dataclass(frozen=True)
class Job:
    """A model and its settings, with the return ``levels`` that are wanted of each series."""

    model: Model[Any]
    settings: Settings
    levels: dict[str, Any] | None = None
    room: int = 0  # a fit of more numbers than this is not sent back

    def fit(self, label: Any, table: pd.DataFrame) -> Any:
        """Fit one series, with a seed of its own that its label decides."""
        texts = [label_text(part) for part in (label if isinstance(label, tuple) else [label])]
        digest = hashlib.sha256(repr((self.settings.seed, texts)).encode()).digest()
        return self.model._run(
            table, replace(self.settings, seed=int.from_bytes(digest[:6])), prior_only=False
        )

    def __call__(self, tasks: list[Task]) -> list[Outcome]:
        from threadpoolctl import threadpool_limits

        # One thread, as the cores are shared out already, and sums must not depend on their number.
        with threadpool_limits(1):
            return [self._attempt(task) for task in tasks]

    def levels_of(self, fit: Any) -> dict[str, list[Any]] | None:
        """Return the wanted return levels as plain columns, if this series has them."""
        if fit is None or self.levels is None:
            return None
        try:
            with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
                table = fit.return_level(**self.levels)
        except InputError:  # such as a level of a factor that this series lacks
            return None
        return table.to_dict("list") | {
            "within reach": fit._within_reach(table["median"].to_numpy()).tolist()
        }

    def _attempt(self, task: Task) -> Outcome:
        try:
            fit = self.fit(task.label, task.table)
            levels = self.levels_of(fit)
        except InputError as error:
            return Outcome.without_fit(task.place, task.key, "refused", str(error))
        except Exception as error:  # whatever befalls one series, the others go on
            return Outcome.without_fit(
                task.place, task.key, "failed", f"{type(error).__name__}: {error}"
            )
        checks, names = fit.diagnostics, fit._select(None)
        diagnostics = {
            "status": "ok" if checks.ok else "doubtful",
            "reason": " ".join(checks.problems),
            "method": fit.method,
            "rows": len(fit._data),
            "ess": checks.min_ess,
            "r_hat": checks.max_r_hat,
            "divergences": checks.divergences,
            "pareto_k": fit.provenance.get("pareto_k", np.nan),
            "notes": " ".join(checks.notes),
        }
        summary = {"parameter": names} | {
            name: values.tolist() for name, values in fit._summary_columns(names).items()
        }
        numbers = (
            sum(values.size for part in vars(fit._run.draws).values() for values in part.values())
            + fit._data.size
        )
        record = {"diagnostics": diagnostics, "summary": summary, "levels": levels}
        return Outcome(task.place, task.key, record, fit if numbers <= self.room else None)
