"""Write each family's table, or those named: ``python -m studies.calibration markov``."""

import importlib
import sys
from pathlib import Path

from studies.running import conclude

FAMILIES = ["extremes", "markov", "trials", "additive"]
HEADING = "| case | measure | data sets | result | target | met |\n|---|---|--:|--:|---|---|\n"

if __name__ == "__main__":
    met = True
    for family in sys.argv[1:] or FAMILIES:
        table = HEADING
        for rate in importlib.import_module(f"studies.calibration.{family}").rates():
            print(rate, flush=True)
            table, met = f"{table}{rate}\n", met and rate.met
        Path(f"docs/tables/defaults-{family}.md").write_text(table)
    conclude(met)
