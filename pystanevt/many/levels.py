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

# Python's warning filters are shared by the threads of a Dask worker.
_LISTENING = threading.Lock()


def levels_of(fit: ExtremesFit, wanted: dict[str, Any]) -> dict[str, Any]:
    """Return the ``columns`` of the rows that have an answer, any ``warnings`` and ``refusals``."""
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
    table = pd.concat(tables) if tables else pd.DataFrame()
    return {
        "columns": {str(name): values.tolist() for name, values in table.items()},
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
