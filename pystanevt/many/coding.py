"""Give a factor one reference level in every series, so that a name always means one contrast."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import InputError
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.extremes.models.base import ExtremesModel
from pystanevt.formula.covariates import complete_rows, holds_labels
from pystanevt.formula.parser import parse
from pystanevt.formula.terms import Formula
from pystanevt.inputs.columns import column, has_column, labels
from pystanevt.inputs.options import listing
from pystanevt.model import AnyModel
from pystanevt.results.parts import AnyFit


def with_shared_references(model: AnyModel, data: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
    """Put first, among each factor's levels, the earliest of those that the most series have."""
    if model.response is None or not has_column(data, model.response):
        return data
    observed = column(data, model.response).notna().to_numpy()
    for name in _contrasted(model):
        try:
            if not holds_labels(column(data, name), _formulas(model)):
                continue
        except InputError:  # each series that is at fault gets this refusal as its reason
            continue
        found = labels(column(data, name))
        seen = pd.DataFrame({"series": series, "level": found})[observed].drop_duplicates()
        counts = seen["level"].value_counts(sort=False)
        if len(counts) and (first := counts.idxmax()) != found.categories[0]:
            order = [first, *found.categories.drop([first])]
            data = data.assign(**{name: found.reorder_categories(order, ordered=True)})
    return data


def references(fit: AnyFit) -> dict[str, str]:
    """Return the level of each factor from which a fit measures the others."""
    rows = fit.prepared.rows
    factors = [name for name in _contrasted(fit.model) if rows[name].dtype == "category"]
    if factors and not isinstance(fit, ExtremesFit):  # those hold only the levels that were fitted
        rows = complete_rows(rows)
    return {name: rows[name].cat.categories[0] for name in factors}


def mark_other_references(records: Sequence[dict[str, Any]]) -> None:
    """Rename the coefficients of the series that lack the usual reference, and warn of them."""
    fitted = [record for record in records if record.get("references")]
    counts = Counter(pair for record in fitted for pair in record["references"].items())
    usual = dict(reversed([pair for pair, _ in counts.most_common()]))
    marked = 0
    for record in fitted:
        own = [f"{name}={at}" for name, at in record["references"].items() if at != usual[name]]
        if own:
            # With an interaction, the reference decides what the other terms mean too.
            record["summary"]["parameter"] = [
                f"{name} (reference {', '.join(own)})" if "[" in name else name
                for name in record["summary"]["parameter"]
            ]
            marked += 1
    if marked:
        warn(
            f"{marked:,} series lack the reference level of the others "
            f"({listing(map('{}={}'.format, usual, usual.values()))}), so their coefficients are "
            "other contrasts. The summary names them with their own reference.",
            UserWarning,
        )


def _formulas(model: AnyModel) -> list[Formula]:
    if isinstance(model, ExtremesModel):
        return list(model.settings.formulas.values())
    text = getattr(model, "formula", None)
    return [parse(text, response=True)] if text else []


def _contrasted(model: AnyModel) -> list[str]:
    """Return the covariates, but for random groups, which have no reference."""
    names = (
        name
        for formula in _formulas(model)
        for name in formula.covariates
        if name not in formula.random_groups
    )
    return list(dict.fromkeys(names))
