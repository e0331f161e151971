"""The return levels of one series as plain values, with all that its own fit would have said."""

import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.results.parts import AnyFit

# Python's warning filters are shared by the threads of a Dask worker.
_LISTENING = threading.Lock()


def levels_of(fit: ExtremesFit, wanted: dict[str, Any]) -> dict[str, Any]:
    """Return the ``columns`` of the rows that have an answer, any ``warnings`` and ``refusals``."""
    tables, said = _answers(fit, wanted)
    table = pd.concat(tables) if tables else pd.DataFrame()
    return {"columns": {str(name): values.tolist() for name, values in table.items()}, **said}


def draws_of_levels(
    fits: Sequence[AnyFit | None], wanted: dict[str, Any], labels: pd.Index
) -> pd.DataFrame:
    """Return the draws of every series' levels side by side, and pass on their warnings."""
    found: list[dict[str, Any] | None] = [None] * len(fits)
    draws = {}
    for place, (label, fit) in enumerate(zip(labels, fits, strict=True)):
        if isinstance(fit, ExtremesFit):
            tables, said = _answers(fit, wanted | {"per_draw": True})
            found[place] = {"columns": tables, **said}
            if tables:
                draws[label] = pd.concat(tables, axis=1)
    pass_on_warnings(found, labels)
    return pd.concat(draws, axis=1, names=list(labels.names))


def _answers(
    fit: ExtremesFit, wanted: dict[str, Any]
) -> tuple[list[pd.DataFrame], dict[str, list[str]]]:
    """Return tables for the rows that have an answer, and what the fit said."""
    tables, refusals = [], []
    with _LISTENING, warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", ExtrapolationWarning)
        try:
            tables.append(fit.return_level(**wanted))
        except InputError:  # such as a level of a factor that this series lacks
            at = wanted["at"]
            for row in [None] if at is None else (at.iloc[[place]] for place in range(len(at))):
                one: dict[str, Any] = wanted | {"at": row}
                try:
                    tables.append(fit.return_level(**one))
                except InputError as error:
                    refusals.append(str(error))
    return tables, {
        "warnings": [str(each.message) for each in heard if each.category is ExtrapolationWarning],
        "refusals": refusals[:1],
    }


def pass_on_warnings(found: Sequence[dict[str, Any] | None], labels: pd.Index) -> None:
    """Give each kind of warning once, with the number of series that it concerns."""
    kinds: dict[str, dict[int, str]] = {}
    refused = {}
    for place, levels in enumerate(found):
        for message in levels["warnings"] if levels else ():
            kinds.setdefault(re.sub(r"[-\d.,]+", "", message), {}).setdefault(place, message)
        if levels and levels["refusals"]:
            refused[place] = levels["refusals"][0]

    def told(messages: dict[int, str]) -> str:
        place, message = next(iter(messages.items()))
        return f"{len(messages):,} series, such as {labels[[place]].tolist()[0]!r}: {message}"

    if refused and not any(levels and levels["columns"] for levels in found):
        raise InputError(f"No series has those levels. They were refused in {told(refused)}")
    if refused:
        warn(f"Some rows of at have no answer, and are left out, in {told(refused)}", UserWarning)
    for messages in kinds.values():
        warn(f"In {told(messages)}", ExtrapolationWarning)
