"""Checks of the arguments that are not data."""

import difflib
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from pystanevt.errors import InputError

_NAMES_SHOWN = 20


def listing(items: Iterable[Any], most: int = _NAMES_SHOWN) -> str:
    """Join the first items for a message, and count the rest."""
    items = list(items)
    shown = ", ".join(
        repr(str(item)) if isinstance(item, str) else str(item) for item in items[:most]
    )
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def unknown(what: str, name: Any, valid: Iterable[Any]) -> InputError:
    """Return the error for a name that is not among the valid ones."""
    valid = list(valid)
    close = difflib.get_close_matches(str(name), [str(item) for item in valid], n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    if what == "column":
        guess = _misread_header(str(name), valid) or guess
    return InputError(f"There is no {what} {name!r}.{guess} The choices are: {listing(valid)}.")


def _misread_header(name: str, columns: list[Any]) -> str:
    """Say how a file was read wrongly, if the names of its columns show it."""
    if any(isinstance(label, tuple) and label[:1] == (name,) for label in columns):
        return (
            " The header has more than one row. Keep the first with "
            "data.columns = data.columns.get_level_values(0)."
        )
    labels = [str(label) for label in columns]
    for label in labels:
        if label.strip() == name:
            return (
                f" The name {label!r} has spaces around it. Remove them with "
                "data.columns = data.columns.str.strip()."
            )
        if label.casefold() == name.casefold():
            return f" Did you mean {label!r}? Capitals matter."
        for separator in (";", "\t", "|", ",", r"\s+"):
            parts = label.split(None if separator == r"\s+" else separator)
            # A name may well hold a space or a comma, unless it is the only one.
            telling = len(labels) == 1 or separator in ";\t|"
            if telling and len(parts) > 1 and name in (part.strip(" \"'") for part in parts):
                return (
                    " The file seems to have been read with the wrong separator. Read it with "
                    f"pd.read_csv(..., sep={separator!r})."
                )
    unnamed = any(re.fullmatch(r"Unnamed: \d+", label) for label in labels[1:])
    if unnamed or (len(labels) == 1 and not labels[0].isidentifier()):
        return (
            " If the file has lines above its header, skip them with pd.read_csv(..., skiprows=)."
        )
    return ""


def check_known(what: str, names: Iterable[Any], valid: Iterable[Any]) -> None:
    """Refuse the first of some names that is not among the valid ones."""
    valid = list(valid)
    for name in names:
        if name not in valid:
            raise unknown(what, name, valid)


def check_columns(**names: Any) -> None:
    """Refuse column names that are not text, or that give one column two roles."""
    given = {role: name for role, name in names.items() if name is not None}
    for role, name in given.items():
        if role == "series" and isinstance(name, list | tuple):
            raise InputError(
                f"series must be the name of one column. Combine these with data['id'] = "
                f"data.groupby({list(name)}).ngroup(), and pass series='id'."
            )
        if not isinstance(name, str):
            raise InputError(f"{role} must be the name of a column, not a {type(name).__name__}.")
    if len(set(given.values())) < len(given):
        raise InputError(f"{', '.join(names)} must be different columns, not {[*given.values()]}.")


def choice(name: str, value: Any, valid: Iterable[str]) -> str:
    """Return ``value`` if it is one of ``valid``."""
    valid = list(valid)
    if not isinstance(value, str) or value not in valid:
        raise unknown(name, value, valid)
    return value


def flag(name: str, value: Any) -> bool:
    """Return ``value`` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def whole(name: str, value: Any, least: int = 1, most: float = np.inf) -> int:
    """Return ``value`` if it is a whole number within the limits."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limits = f"from {least} to {most:,}" if most < np.inf else f"of {least} or more"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, above: float = -np.inf, below: float = np.inf) -> float:
    """Return ``value`` if it is a number strictly between the limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        ends = {"above": above, "below": below}
        limits = [f"{side} {end:g}" for side, end in ends.items() if np.isfinite(end)]
        kind = f"a number {' and '.join(limits)}" if limits else "a finite number"
        raise InputError(f"{name} must be {kind}, not {value!r}.")
    return float(value)


def several(name: str, values: Any, above: float = -np.inf, below: float = np.inf) -> np.ndarray:
    """Return one number or many as an array, each strictly between the limits."""
    items = list(values) if np.ndim(values) else [np.asarray(values).item()]
    if not items:
        raise InputError(f"{name} is empty: give at least one number.")
    return np.array([number(name, item, above, below) for item in items])


def interval_probabilities(interval: Any) -> np.ndarray:
    """Return the probabilities of a central interval's median, lower end and upper end."""
    width = number("interval", interval, 0, 1)
    return np.array([0.5, (1 - width) / 2, (1 + width) / 2])


def generator(seed: Any) -> np.random.Generator:
    """Return a random generator that leaves NumPy's global state alone."""
    return np.random.default_rng(None if seed is None else whole("seed", seed, least=0))
