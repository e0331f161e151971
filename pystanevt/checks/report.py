"""One page that says what was fitted, whether to trust it, and what it found."""

import os
from abc import abstractmethod
from typing import Any

import pandas as pd

from pystanevt import plots
from pystanevt.checks import page
from pystanevt.checks.predictive import PredictiveChecks, summarise_replicates, uniformity
from pystanevt.core.storage import write_whole
from pystanevt.errors import InputError
from pystanevt.inputs.options import listing

_CHANCE = 0.005


class Report(PredictiveChecks):
    """The part of a fit that presents it."""

    def report(
        self, path: str | os.PathLike[str], *, title: str | None = None, at: Any = None
    ) -> None:
        """Write one HTML page, which needs no other file and no network, to send to a colleague.

        It has the verdict of the checks, the main tables and figures, the model, the priors,
        a description of the data, the seed and the versions.

        Parameters
        ----------
        path : str or path
            Where to write.
        title : str, optional
            By default, the kind of model and the response.
        at : dict or pandas.DataFrame, optional
            For extremes, the covariates of the return levels. By default, those of the last row
            in the order of the first numeric covariate.
        """
        if self._run.provenance["prior_only"]:
            raise InputError("These are draws from the prior. A report needs a posterior.")
        findings, replicates = self._findings(at), self.replicate_statistics()
        checks = summarise_replicates(replicates)
        provenance = {
            name: value
            for name, value in self.provenance.items()
            if value is not None and name != "prior_only"
        }
        sections: list[page.Section] = [
            ("Verdict", [self._sampler_verdicts() + self._model_verdicts(checks)]),
            ("Model", [page.Verbatim("\n".join(self._heading()))]),
            *findings,
            (
                "Parameters",
                [
                    "The true value lies between q2.5 and q97.5 with a probability of 95%.",
                    self._short_summary(),
                ],
            ),
            (
                "Could the model have made these data?",
                [
                    "Statistics of the data, beside those of 500 data sets that the fit simulated.",
                    checks,
                    plots.checks.replicates(replicates),
                ],
            ),
            ("Priors", [self.priors]),
            ("Data", [f"The fit holds {len(self._data):,} rows.", _describe_columns(self._data)]),
            (
                "To repeat it",
                [
                    page.Verbatim(
                        "\n".join(f"{name}: {value}" for name, value in provenance.items())
                    )
                ],
            ),
        ]
        write_whole(path, page.document(str(title or self._title), sections).encode())

    def _repr_html_(self) -> str:
        misfits = [
            ("Problem", text)
            for text in ([] if self._run.provenance["prior_only"] else self._misfits())
        ]
        heading = page.Verbatim("\n".join(self._heading()))
        return page.fragment([heading, self._short_summary(), self._sampler_verdicts() + misfits])

    @property
    @abstractmethod
    def _title(self) -> str:
        """The kind of model, and the response."""

    @abstractmethod
    def _findings(self, at: Any) -> list[page.Section]:
        """Return the family's main tables and figures."""

    def _short_summary(self) -> pd.DataFrame:
        return self._describe(self._select(None)).drop(columns=["q25", "q75"])

    def _sampler_verdicts(self) -> list[tuple[str, str]]:
        checks = self.diagnostics
        sound = [("Passed", f"The draws can be trusted: {checks.figures}.")] * checks.ok
        return (
            sound
            + [("Problem", text) for text in checks.problems]
            + [("Note", text) for text in checks.notes]
        )

    def _model_verdicts(self, checks: pd.DataFrame) -> list[tuple[str, str]]:
        # About one draw the PIT is uniform; about them all, a flexible model's is too narrow.
        one_draw = self._with_draws(lambda values: values[:1, :1])
        missed, p_value = checks.index[~checks["ok"]], uniformity(one_draw.pit().to_numpy())
        return [
            (
                "Problem",
                f"Data that the model simulates differ from the real ones in: {', '.join(missed)}.",
            )
            if len(missed)
            else (
                "Passed",
                f"Data that the model simulates match the real ones in: {', '.join(checks.index)}.",
            ),
            (
                "Problem",
                "The observations are not spread as their predictions say.",
            )
            if p_value < _CHANCE
            else ("Passed", "The observations are spread as their predictions say."),
            *(("Problem", text) for text in self._misfits()),
        ]


def _describe_columns(data: pd.DataFrame) -> pd.DataFrame:
    def values(column: pd.Series) -> str:
        if column.dtype == "category":
            return listing(column.cat.categories, 8)
        ends = column.min(), column.max()
        return " to ".join(
            f"{end:.6g}" if isinstance(end, float) else str(end).removesuffix(" 00:00:00")
            for end in ends
        )

    rows = [(name, values(column), int(column.isna().sum())) for name, column in data.items()]
    return pd.DataFrame(rows, columns=["column", "values", "missing"])
