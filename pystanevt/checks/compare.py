"""Rank fits of the same data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.checks.criteria import Criterion, dic, error_of_sum, loo, waic
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.results.parts import AnyFit, FitParts

_CRITERIA: dict[str, Callable[[AnyFit], Criterion]] = {"loo": loo, "waic": waic, "dic": dic}

# In the ``attrs`` of a predictor's identities, if its family has changed how it scores a term:
# whether this fit is scored in the older way.
OUTDATED = "outdated"


def compare(fits: Mapping[str, AnyFit], *, criterion: str = "loo") -> pd.DataFrame:
    """Rank models by how well they would predict new observations.

    Parameters
    ----------
    fits : dict
        Two or more fits of the same observations, by name.
    criterion : {"loo", "waic", "dic"}
        As the fits' methods of those names.

    Returns
    -------
    pandas.DataFrame
        By name, best first: ``elpd`` (higher is better), its ``se``, and ``p``, the effective
        parameters; ``elpd_diff`` from the best, with ``se_diff``; and what each ``predicts``.
        A difference of under two of its standard errors settles little.

    Raises
    ------
    InputError
        If the fits are not of the same observations, or an older version scored some of them
        in another way.

    Examples
    --------
    >>> import pystanevt as pse
    >>> fits = {f: pse.GEV(f).fit(pse.datasets.nile(), seed=1) for f in ("flow ~ 1", "flow ~ year")}
    >>> compare(fits).index[0]
    'flow ~ year'
    """
    options.choice("criterion", criterion, _CRITERIA)
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if len(given) < 2 or not all(isinstance(fit, FitParts) for fit in given):
        raise InputError(
            'fits must map names to two or more fits, like {"trend": fit, "constant": other}.'
        )
    identities = {name: fit.predictor.identities() for name, fit in fits.items()}
    _check_same_scoring(identities)
    orders = _matching_orders(identities)
    results = {name: _CRITERIA[criterion](fit) for name, fit in fits.items()}
    terms = {name: results[name].pointwise["elpd"].to_numpy()[orders[name]] for name in fits}
    ranked = sorted(results, key=lambda name: -results[name].elpd)
    best, rows = ranked[0], []
    for name in ranked:
        own = results[name]
        with np.errstate(invalid="ignore"):  # an elpd may be -inf
            error = error_of_sum(terms[name] - terms[best])
        rows.append((own.elpd, own.se, own.p, own.elpd - results[best].elpd, error, own.predicts))
    columns = pd.Index(["elpd", "se", "p", "elpd_diff", "se_diff", "predicts"], name=criterion)
    return pd.DataFrame(rows, pd.Index(ranked, name="model", tupleize_cols=False), columns)


def _check_same_scoring(identities: dict[str, pd.DataFrame]) -> None:
    marks = {name: table.attrs.get(OUTDATED) for name, table in identities.items()}
    if {True, False} <= set(marks.values()):
        old = options.listing([name for name, outdated in marks.items() if outdated])
        raise InputError(
            f"An older version of pystanevt saved {old}, and it scored each row in another way "
            "than new fits do, so the scores cannot be compared. Refit each such fit with "
            "old.model.fit(old.data), and compare the result."
        )


def _matching_orders(identities: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Pair each fit's terms with the others', whatever the order of its rows."""
    (first, reference), *_ = identities.items()
    observed = [name for name in reference.columns if name.startswith("~")]
    shared = [name for name in reference.columns if all(name in t for t in identities.values())]
    orders = {}
    for name, table in identities.items():
        same = len(table) == len(reference) and list(table.filter(regex="^~")) == observed
        if same:
            orders[name] = table.reset_index(drop=True).sort_values(shared, kind="stable").index
            ours = table[observed].to_numpy(float)[orders[name]]
            theirs = reference[observed].to_numpy(float)[orders[first]]
            same = np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True)
        if not same:
            raise InputError(
                f"{first!r} and {name!r} are not fits of the same observations (they have "
                f"{len(reference):,} and {len(table):,}), so their scores cannot be compared. Use "
                "the same rows, units, threshold and rounding; a missing covariate leaves its "
                "row out."
            )
    return orders
