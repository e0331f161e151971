"""Say what is wrong with a table that holds neither sequences, nor pairs, nor counts."""

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import label_text
from pystanevt.inputs.options import listing, unknown
from pystanevt.markov.data.settings import ChainSettings


def unknown_form(settings: ChainSettings, data: pd.DataFrame) -> InputError:
    """Return the refusal of a table that lacks the column of states."""
    states = set(settings.texts)
    known = [label_text(name) in states for name in data]
    if len(known) > 2 and all(known[:-1]):
        rows = ":" if label_text(data.index[-1]) in states else ":-1"
        return InputError(
            f"The last column of this table of counts, {data.columns[-1]!r}, is not a state. If it "
            f"is a margin of totals, drop the totals with table.iloc[{rows}, :-1]. Otherwise add "
            "it to the states."
        )
    advice = (
        "Name it with state=, or give pairs in the columns from, to and gap, or a table of counts "
        "whose labels are the states."
    )
    visits = [name for name, values in data.items() if _holds_only(values, states)]
    if len(visits) > 1:
        advice = (
            f"The columns {listing(visits, 4)} all hold states. If they are the visits of a wide "
            "table, with a row for each series, keep only them, rename each to its time, and fit "
            f"table.rename_axis({settings.series or 'id'!r}).melt("
            f"var_name={settings.time or 'time'!r}, value_name={settings.state!r}, "
            f"ignore_index=False) with series={settings.series or 'id'!r}. If one of them is the "
            "state, name it with state=."
        )
    return InputError(f"{unknown('column', settings.state, data.columns)} {advice}")


def _holds_only(values: pd.Series, states: set[str]) -> bool:
    seen = set(map(label_text, values.head(1000).dropna()))
    return bool(seen) and seen <= states
