"""Present a fit: as text, in a notebook, and as one page to send to a colleague."""

import pandas as pd

from pystanevt import plots
from pystanevt.checks import page
from pystanevt.checks.predictive import pit, replicate_statistics, summarise_replicates, uniformity
from pystanevt.inputs.options import listing
from pystanevt.results.parts import AnyFit, with_draws
from pystanevt.results.summaries import describe, priors, select

_CHANCE = 0.005
_ROWS_IN_REPR = 30
Verdicts = list[tuple[str, str]]


def as_text(fit: AnyFit) -> str:
    """Return the model, the first parameters and the verdict."""
    names = select(fit)
    table = _short_summary(fit, names[:_ROWS_IN_REPR]).rename_axis(None)
    lines = [_heading(fit), "", table.to_string(float_format="{:.5g}".format)]
    if len(names) > _ROWS_IN_REPR:
        lines.append(f"... and {len(names) - _ROWS_IN_REPR} more in summary()")
    misfits = [f"Misfit: {text}" for _, text in _misfits(fit)]
    return "\n".join([*lines, "", repr(fit.run.diagnostics), *misfits])


def as_html(fit: AnyFit) -> str:
    """Return the same for a notebook."""
    verdicts = _sampler_verdicts(fit) + _misfits(fit)
    return page.fragment([page.Verbatim(_heading(fit)), _short_summary(fit, select(fit)), verdicts])


def as_page(fit: AnyFit, title: str, findings: list[page.Section]) -> str:
    """Return the whole report, with the family's own ``findings`` after the verdict."""
    replicates, rows = replicate_statistics(fit), fit.prepared.rows
    checks = summarise_replicates(replicates)
    provenance = "\n".join(
        f"{name}: {value}"
        for name, value in fit.run.provenance.items()
        if value is not None and name != "prior_only"
    )
    intervals = "The true value lies between q2.5 and q97.5 with a probability of 95%."
    compared = "Statistics of the data, beside those of 500 data sets that the fit simulated."
    sections: list[page.Section] = [
        ("Verdict", [_sampler_verdicts(fit) + model_verdicts(fit, checks)]),
        ("Model", [page.Verbatim(_heading(fit))]),
        *findings,
        ("Parameters", [intervals, _short_summary(fit, select(fit))]),
        (
            "Could the model have made these data?",
            [compared, checks, plots.checks.replicates(replicates)],
        ),
        ("Priors", [priors(fit)]),
        ("Data", [f"The fit holds {len(rows):,} rows.", _describe_columns(rows)]),
        ("To repeat it", [page.Verbatim(provenance)]),
    ]
    return page.document(title, sections)


def model_verdicts(fit: AnyFit, checks: pd.DataFrame) -> Verdicts:
    """Say whether the model suits the data, given the table of `predictive_check`."""
    simulated = "Data that the model simulates"
    if len(missed := checks.index[~checks["ok"]]):
        verdicts = [("Problem", f"{simulated} differ from the real ones in: {', '.join(missed)}.")]
    else:
        verdicts = [("Passed", f"{simulated} match the real ones in: {', '.join(checks.index)}.")]
    # Under one draw the PIT is uniform. Under them all, that of a flexible model is too narrow.
    one_draw = with_draws(fit, lambda values: values[:1, :1])
    if uniformity(pit(one_draw).to_numpy()) < _CHANCE:
        verdicts.append(("Problem", "The observations are not spread as their predictions say."))
    else:
        verdicts.append(("Passed", "The observations are spread as their predictions say."))
    return verdicts + _misfits(fit)


def _heading(fit: AnyFit) -> str:
    run, (chains, draws) = fit.run, fit.run.draws.shape
    source = "prior" if run.prior_only else "posterior"
    made = f"{chains} x {draws:,} {source} draws ({run.method}, seed {run.seed})"
    return "\n".join([*fit.model.equations(), *fit.prepared.describe(), made])


def _short_summary(fit: AnyFit, names: list[str]) -> pd.DataFrame:
    return describe(fit, names).drop(columns=["q25", "q75"])


def _sampler_verdicts(fit: AnyFit) -> Verdicts:
    checks = fit.run.diagnostics
    verdicts = [("Problem", text) for text in checks.problems]
    if checks.ok:
        verdicts.append(("Passed", f"The draws can be trusted: {checks.figures}."))
    return verdicts + [("Note", text) for text in checks.notes]


def _misfits(fit: AnyFit) -> Verdicts:
    return [] if fit.run.prior_only else [("Problem", text) for text in fit.predictor.misfits()]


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
