"""Present a fit: as text, in a notebook, and as one page to send to a colleague."""

import pandas as pd

from pystanevt import plots
from pystanevt.checks import page
from pystanevt.checks.predictive import replicate_statistics, summarise_replicates
from pystanevt.inputs.options import listing
from pystanevt.results.parts import AnyFit
from pystanevt.results.summaries import describe, priors, select

_ROWS_IN_REPR = 30


def as_text(fit: AnyFit) -> str:
    """Return the model, the first parameters and the verdict."""
    names = select(fit)
    table = _short_summary(fit, names[:_ROWS_IN_REPR]).rename_axis(None)
    lines = [_heading(fit), "", table.to_string(float_format="{:.5g}".format)]
    if len(names) > _ROWS_IN_REPR:
        lines.append(f"... and {len(names) - _ROWS_IN_REPR} more in summary()")
    return "\n".join([*lines, "", repr(fit.diagnostics)])


def as_html(fit: AnyFit) -> str:
    """Return the same for a notebook."""
    table = _short_summary(fit, select(fit))
    return page.fragment([page.Verbatim(_heading(fit)), table, fit.diagnostics.verdict])


def as_page(fit: AnyFit, title: str, findings: list[page.Section]) -> str:
    """Return the whole report, with the family's own ``findings`` after the verdict."""
    rows = fit.prepared.rows
    provenance = "\n".join(
        f"{name}: {value}"
        for name, value in fit.run.provenance.items()
        if value is not None and name != "prior_only"
    )
    intervals = "The true value lies between q2.5 and q97.5 with a probability of 95%."
    sections: list[page.Section] = [
        ("Verdict", [fit.diagnostics.verdict]),
        ("Model", [page.Verbatim(_heading(fit))]),
        *findings,
        ("Parameters", [intervals, _short_summary(fit, select(fit))]),
        *_replicated(fit),
        ("Priors", [priors(fit)]),
        ("Data", [f"The fit holds {len(rows):,} rows.", _describe_columns(rows)]),
        ("To repeat it", [page.Verbatim(provenance)]),
    ]
    return page.document(title, sections)


def _replicated(fit: AnyFit) -> list[page.Section]:
    if (replicates := replicate_statistics(fit)).empty:
        return []
    checks = summarise_replicates(replicates).drop(columns="ok")  # there is one verdict
    compared = "Statistics of the data, beside those of 500 data sets that the fit simulated."
    parts = [compared, checks, plots.checks.replicates(replicates)]
    return [("Could the model have made these data?", parts)]


def _heading(fit: AnyFit) -> str:
    run, (chains, draws) = fit.run, fit.run.draws.shape
    source = "prior" if run.prior_only else "posterior"
    made = f"{chains} x {draws:,} {source} draws ({run.method}, seed {run.seed})"
    return "\n".join([*fit.model.equations(), *fit.prepared.describe(), made])


def _short_summary(fit: AnyFit, names: list[str]) -> pd.DataFrame:
    return describe(fit, names).drop(columns=["q25", "q75"])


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
