"""Small real data sets. All are observations in the public domain; each says where it is from."""

from importlib.resources import files

import pandas as pd

__all__ = ["co2", "nile", "phoenix", "salt_river", "seattle"]


def _read(name: str, dates: list[str] | None = None) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, parse_dates=dates)


def phoenix() -> pd.DataFrame:
    """Return daily temperatures at Phoenix Sky Harbor airport, July and August 1948 to 1990.

    Observed by the US National Weather Service; taken from ``Tphap`` in R's extRemes 2.2.1.

    Returns
    -------
    pandas.DataFrame
        ``date``, and ``tmax`` and ``tmin`` in degrees Fahrenheit.
    """
    return _read("phoenix", ["date"])


def salt_river() -> pd.DataFrame:
    """Return the yearly peak flows of the Salt River near Roosevelt, Arizona, 1924 to 1999.

    Observed by the US Geological Survey; taken from ``Peak`` in R's extRemes 2.2.1.
    There is no row for 1986.

    Returns
    -------
    pandas.DataFrame
        The water ``year``, and the ``flow`` in cubic feet a second.
    """
    return _read("salt_river")


def seattle() -> pd.DataFrame:
    """Return Seattle's daily weather, 2012 to 2015.

    Observed by NOAA; taken from ``seattle_weather`` in the package vega_datasets.

    Returns
    -------
    pandas.DataFrame
        ``date``, ``precipitation`` in millimetres, and ``tmax`` and ``tmin`` in degrees Celsius.
    """
    return _read("seattle", ["date"])


def co2() -> pd.DataFrame:
    """Return the weekly mean of carbon dioxide at Mauna Loa, 1958 to 2001.

    Observed by C. D. Keeling and T. P. Whorf; taken from ``co2`` in the package statsmodels.

    Returns
    -------
    pandas.DataFrame
        ``date``, and ``co2`` in parts per million, which is missing in 59 weeks.
    """
    return _read("co2", ["date"])


def nile() -> pd.DataFrame:
    """Return the yearly flow of the Nile at Aswan, 1871 to 1970.

    Published by G. W. Cobb (1978); taken from ``nile`` in the package statsmodels.

    Returns
    -------
    pandas.DataFrame
        ``year``, and the ``flow`` in hundreds of millions of cubic metres.
    """
    return _read("nile")
