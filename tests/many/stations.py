"""Stations for the tests of many series, and models that bring their process down."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import pystanevt as pse
from studies.records import trend_record

MODEL = pse.GEV("y ~ year")
LEVELS = {"periods": [10, 100], "at": {"year": 2020}}


def stations(count=24):
    records = (trend_record(30 + site, 0.1, np.random.default_rng(site)) for site in range(count))
    return pd.concat(
        [
            record.assign(site=f"s{site:02}", lon=site % 5, lat=site * 0.37)
            for site, record in enumerate(records)
        ]
    )


@dataclass(frozen=True, repr=False)
class Deadly(pse.GEV):
    """Kills its process at one site: always, or only until the file ``spent`` exists."""

    spent: str | None = None

    def prepare(self, data):
        if data["site"].iloc[0] == "s13" and not (self.spent and Path(self.spent).exists()):
            if self.spent:
                Path(self.spent).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().prepare(data)
