"""The work on each series, wherever it runs. It depends on nothing but the series itself."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.inference.sampling import Settings
from pystanevt.inputs.columns import label_text
from pystanevt.many.coding import references
from pystanevt.many.levels import levels_of
from pystanevt.model import AnyModel, prepare_and_sample
from pystanevt.results.parts import AnyFit
from pystanevt.results.summaries import select, summary_columns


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
    fit: AnyFit | None = None

    @classmethod
    def without_fit(cls, place: int, key: str, status: str, reason: str) -> "Outcome":
        """Return the outcome of a series that has no draws."""
        return cls(place, key, {"diagnostics": {"status": status, "reason": reason}})


@dataclass(frozen=True)
class Job:
    """A model and its settings, with the return ``levels`` that are wanted of each series."""

    model: AnyModel
    settings: Settings
    levels: dict[str, Any] | None = None
    room: int = 0  # a fit of more numbers than this is not sent back

    def fit(self, label: Any, table: pd.DataFrame) -> AnyFit:
        """Fit one series, with a seed of its own that its label decides."""
        texts = [label_text(part) for part in (label if isinstance(label, tuple) else [label])]
        digest = hashlib.sha256(repr((self.settings.seed, texts)).encode()).digest()
        settings = replace(self.settings, seed=int.from_bytes(digest[:6]))
        return self.model.assemble(*prepare_and_sample(self.model, table, settings))

    def __call__(self, tasks: list[Task]) -> list[Outcome]:
        from threadpoolctl import threadpool_limits

        # One thread, as the cores are shared out already, and sums must not depend on their number.
        with threadpool_limits(1):
            return [self._attempt(task) for task in tasks]

    def levels_of(self, fit: AnyFit | None) -> dict[str, Any] | None:
        """Return the wanted return levels as plain values, if this series has a fit."""
        if not isinstance(fit, ExtremesFit) or self.levels is None:
            return None
        return levels_of(fit, self.levels)

    def _attempt(self, task: Task) -> Outcome:
        try:
            fit = self.fit(task.label, task.table)
            levels = self.levels_of(fit)
        except InputError as error:
            return Outcome.without_fit(task.place, task.key, "refused", str(error))
        except Exception as error:  # whatever goes wrong in one series, the others go on
            return Outcome.without_fit(
                task.place, task.key, "failed", f"{type(error).__name__}: {error}"
            )
        run, checks, names = fit.run, fit.diagnostics, select(fit)
        diagnostics = {
            "status": "ok" if checks.ok and not checks.misfits else "doubtful",
            "reason": " ".join(checks.problems + checks.misfits),
            "method": run.method,
            "rows": len(fit.prepared.rows),
            "ess": checks.min_ess,
            "r_hat": checks.max_r_hat,
            "divergences": checks.divergences,
            "pareto_k": run.provenance.get("pareto_k", np.nan),
            "notes": " ".join(checks.notes),
        }
        columns = {name: values.tolist() for name, values in summary_columns(fit, names).items()}
        summary = {"parameter": names, **columns}
        arrays = [*run.draws.parameters.values(), *run.draws.latent.values()]
        # The predictor holds the coefficients a second time.
        numbers = 2 * sum(values.size for values in arrays) + fit.prepared.rows.size
        record = {
            "diagnostics": diagnostics,
            "draws ok": checks.ok,
            "summary": summary,
            "levels": levels,
        }
        record["references"] = references(fit)
        return Outcome(task.place, task.key, record, fit if numbers <= self.room else None)
