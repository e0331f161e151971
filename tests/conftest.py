import matplotlib
import pytest
from hypothesis import settings

import pystanevt as pse

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def maxima():
    return pse.block_maxima(pse.datasets.phoenix().set_index("date")["tmax"], months=(7, 8))


@pytest.fixture(scope="session")
def trend_fit(maxima):
    return pse.GEV("tmax ~ year").fit(maxima, seed=1)


@pytest.fixture
def no_sampling(monkeypatch):
    """Bad input must be refused before any compiling or sampling."""
    monkeypatch.setattr("pystanevt.model.sample", lambda *_: pytest.fail("sampling began"))
