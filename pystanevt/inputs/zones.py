"""Name a time zone of any library, so that it can be saved and found again."""

import datetime
import re
import zoneinfo

import pandas as pd

_PATH = re.compile(r"tzfile\('(?:.*zoneinfo[^/]*/)?(.*)'\)")
_SECONDS = re.compile(r"tzoffset\(.*, (-?[\d.]+)\)")
_MINUTES = re.compile(r"pytz\.FixedOffset\((-?\d+)\)")
_OFFSET = re.compile(r"UTC([+-])(\d\d:\d\d)(:[\d.]+)?")


def zone_name(zone: datetime.tzinfo) -> str:
    """Return the name by which `find_zone` finds a zone again; empty if it has none."""
    if (offset := zone.utcoffset(None)) is not None and not isinstance(zone, zoneinfo.ZoneInfo):
        return str(datetime.timezone(offset))
    found = find_zone(str(zone))
    return "" if found is None else str(found)


def find_zone(name: str) -> datetime.tzinfo | None:
    """Return the zone of a name, or of the text that its library prints; None if there is none."""
    if found := _SECONDS.fullmatch(name):
        return datetime.timezone(datetime.timedelta(seconds=float(found[1])))
    if found := _MINUTES.fullmatch(name):
        return datetime.timezone(datetime.timedelta(minutes=int(found[1])))
    if found := _OFFSET.fullmatch(name):
        return datetime.timezone(pd.Timedelta(f"{found[1]}{found[2]}{found[3] or ':00'}"))
    try:
        return pd.DatetimeTZDtype(tz=_PATH.sub(r"\1", name)).tz if name else None
    except (LookupError, ValueError, TypeError, OSError):
        return None
