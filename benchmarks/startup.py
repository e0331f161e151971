"""The wait in a new process."""

from collections.abc import Iterator

from benchmarks.measure import Row, best_seconds, run_python

_FIRST_SUMMARY = """
import pystanevt as pse
pse.GEV("flow ~ year").fit(pse.datasets.salt_river(), seed=1).summary()
"""


def rows() -> Iterator[Row]:
    """Yield the time to import, which may be 1.5 times that of pandas, and to a first summary."""
    ours, pandas = (
        best_seconds(lambda m=m: run_python(f"import {m}"), 7) for m in ("pystanevt", "pandas")
    )
    yield Row("import", "s", ours, "import pandas", pandas, 1 / 1.5)
    yield Row(
        "New process to a first summary", "s", best_seconds(lambda: run_python(_FIRST_SUMMARY), 3)
    )
