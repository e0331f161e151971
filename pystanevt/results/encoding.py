"""Turn the parts of a fit into JSON and plain arrays, and back, without pickling.

Every JSON object is ``{kind: contents}``, so that no name of a user's can pass for a kind.
"""

import dataclasses
import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.zones import find_zone, zone_name
from pystanevt.priors import Prior, Priors
from pystanevt.stored import STORED_CLASSES

_PRIORS: dict[str, Any] = {"Prior": Prior} | {c.__name__: c for c in Prior.__subclasses__()}


class Arrays:
    """Arrays laid end to end, one run for each type: netCDF is slow with many variables."""

    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = {}
        self._lengths: dict[str, int] = {}

    def add(self, array: np.ndarray) -> list[Any]:
        """Append an array, and return its run's name, its start and its shape."""
        name = f"{array.dtype.name}_values"
        start = self._lengths.get(name, 0)
        self._parts.setdefault(name, []).append(array.ravel())
        self._lengths[name] = start + array.size
        return [name, start, list(array.shape)]

    def joined(self) -> dict[str, np.ndarray]:
        """Return each run by its name."""
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}


def encode(item: Any, arrays: Arrays) -> Any:
    """Return ``item`` as JSON, having moved its arrays into ``arrays``."""

    def tagged(kind: str, *parts: Any) -> dict[str, Any]:
        return {kind: [encode(part, arrays) for part in parts]}

    match item:
        case None | bool() | int() | float() | str():
            return item
        case np.timedelta64() | datetime.timedelta():
            return tagged("span", pd.Timedelta(item).isoformat())
        case np.datetime64():
            return encode(pd.Timestamp(item), arrays)
        case np.number() | np.bool_():
            return item.item()
        case np.ndarray() if item.dtype.kind in "biuf":
            return {"array": arrays.add(item)}
        case np.ndarray() if item.dtype.kind in "mM":
            return tagged("times", item.view(np.int64), str(item.dtype))
        case list() | np.ndarray():
            return [encode(part, arrays) for part in item]
        case tuple():
            return tagged("tuple", *item)
        case Priors():
            return tagged("priors", dict(item))
        case Mapping():
            return tagged("dict", *map(list, item.items()))
        case Prior() if _PRIORS.get(type(item).__name__) is type(item):
            return tagged("prior", type(item).__name__, *vars(item).values())
        case pd.DataFrame():
            return tagged("frame", item.index, {name: pd.Index(item[name]) for name in item})
        case pd.MultiIndex():
            return tagged("levels", *map(item.get_level_values, range(item.nlevels)))
        case pd.RangeIndex():
            return tagged("range", item.name, item.start, item.stop, item.step)
        case pd.CategoricalIndex():
            return tagged("categories", item.name, item.codes, item.categories, item.ordered)
        case pd.PeriodIndex():
            return tagged("periods", item.name, item.asi8, item.freqstr)
        case pd.DatetimeIndex() if item.tz is not None:
            if not (zone := zone_name(item.tz)):
                raise InputError(
                    f"This fit cannot be saved, as the time zone {item.tz} has no name to find it "
                    'by. Give the dates a named one, like .tz_convert("Europe/Paris"), and refit.'
                )
            return tagged("zoned", item.tz_convert(None), zone)
        case pd.Index():
            return tagged("index", item.name, item.to_numpy(), item.dtype == object)
        case datetime.datetime():
            return tagged("timestamp", item.isoformat())
        case datetime.date():
            return tagged("date", item.isoformat())
        case pd.Period():
            return tagged("period", item.ordinal, item.freqstr)
        case pd.Interval():
            return tagged("interval", item.left, item.right, item.closed)
    if item is pd.NA:
        return None
    if hasattr(item, "calendar") and hasattr(item, "has_year_zero"):
        moment = *item.timetuple()[:6], item.microsecond
        return tagged("model_date", item.calendar, item.has_year_zero, *moment)
    if STORED_CLASSES.get(type(item).__name__) is type(item):
        fields = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return tagged("object", type(item).__name__, fields)
    if dataclasses.is_dataclass(item) or isinstance(item, Prior):
        raise InputError(
            f"This fit cannot be saved, as load() could not rebuild its {type(item).__name__}. "
            "Use pystanevt's own priors and models."
        )
    raise InputError(
        f"This fit cannot be saved, as load() could not rebuild {item!r}, a "
        f"{type(item).__name__}. Make such labels text, like data.index.astype(str), and refit."
    )


def decode(item: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return what `encode` was given."""
    if isinstance(item, list):
        return [decode(part, arrays) for part in item]
    if not isinstance(item, dict):
        return item
    [(kind, encoded)] = item.items()
    match kind, decode(encoded, arrays):
        case "array", [name, start, shape]:
            return arrays[name][start : start + math.prod(shape)].reshape(shape)
        case "array", [name]:  # format 1 has a variable for each array
            return arrays[name]
        case "object", [name, fields]:
            return restore(STORED_CLASSES[name], fields)
        case "priors", [stated]:
            return Priors(stated)
        case "times", [counts, dtype]:
            return counts.view(dtype)
        case "tuple", parts:
            return tuple(parts)
        case "dict", pairs:
            return dict(pairs)
        case "prior", [name, *arguments]:
            return _PRIORS[name](*arguments)
        case "frame", [index, columns]:
            return pd.DataFrame({name: values.array for name, values in columns.items()}, index)
        case "levels", levels:
            return pd.MultiIndex.from_arrays(levels)
        case "range", [name, start, stop, step]:
            return pd.RangeIndex(start, stop, step, name=name)
        case "categories", [name, codes, categories, ordered]:
            return pd.Index(pd.Categorical.from_codes(codes, categories, ordered), name=name)
        case "periods", [name, ordinals, frequency]:
            return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency, name=name)
        case "zoned", [instants, zone]:
            # Format 1 may hold a name that leads nowhere; the instants are right all the same.
            return instants.tz_localize("UTC").tz_convert(find_zone(zone) or "UTC")
        case "index", [name, values, mixed]:
            held: Any = object if mixed else None
            return pd.Index(values, dtype=held, name=name, tupleize_cols=False)
        case "timestamp", [text]:
            return pd.Timestamp(text)
        case "date", [text]:
            return datetime.date.fromisoformat(text)
        case "span", [text]:
            return pd.Timedelta(text)
        case "period", [ordinal, frequency]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case "interval", [left, right, closed]:
            return pd.Interval(left, right, closed)
        case "model_date", [calendar, year_zero, *moment]:
            import cftime

            kind = {"calendar": calendar, "has_year_zero": year_zero}
            return cftime.datetime(*moment, **kind)
    raise ValueError(f"unknown entry {kind!r}")


def restore(cls: type[Any], fields: Mapping[str, Any]) -> Any:
    """Return a dataclass with exactly these fields.

    Its constructor is not run: it might refuse today what it accepted when the fit was made.
    """
    if fields.keys() != {field.name for field in dataclasses.fields(cls)}:
        raise ValueError(f"{cls.__name__} has the wrong entries")
    item = object.__new__(cls)
    vars(item).update(fields)
    return item
