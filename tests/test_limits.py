"""Each stated limit is refused under a cap on memory that the work itself would break."""

import subprocess
import sys

SCRIPT = """
import resource, warnings
import numpy as np, pandas as pd, pystanevt as pse

warnings.simplefilter("ignore", pse.MisfitWarning)
rng = np.random.default_rng(0)
long = pd.DataFrame({"y": rng.gumbel(size=600_000), "x": rng.random(600_000)})
long["g"] = long.index % 20_000
small = pse.GEV("y ~ x").fit(long[:50], seed=1, method="importance")
large = pse.GaussianAR1("y ~ 1").fit(long, seed=1, method="importance")
gaps = pd.DataFrame({"time": np.arange(3000).cumsum(), "state": rng.integers(100, size=3000)})
counted = pse.MarkovChain(range(2)).fit(pd.DataFrame(np.full((2, 2), 10**9)), seed=1)
cases = {
    "draws": lambda: pse.GEV("y ~ 1").fit(long[:50], draws=10**8),
    "simulation": lambda: small.simulate(long),
    "pointwise": large.to_arviz,
    "criteria": large.loo,
    "transitions": counted.waic,
    "crossed rows": lambda: small.predict({"x": range(10**5), "z": range(10**5)}),
    "columns": lambda: pse.GaussianAR1("y ~ C(g)").fit(long),
    "groups": lambda: pse.GaussianAR1("y ~ s(g, bs='re')").fit(long),
    "rows of a GEV": lambda: pse.GEV("y ~ 1").fit(long),
    "peaks": lambda: pse.GPD("y ~ 1", threshold=-2.6, years=9).fit(long),
    "coefficients": lambda: pse.GEV("y ~ s(x, k=200)").fit(long[:90_000]),
    "history": lambda: pse.GEV("y ~ 1", history={"years": 1e12, "threshold": 9}),
    "states": lambda: pse.MarkovChain(range(10**5)),
    "gap": lambda: pse.MarkovChain(range(2)).fit(pd.DataFrame({"time": [0, 1, 10**9], "state": 1})),
    "powers": lambda: pse.MarkovChain(range(100)).fit(gaps),
    "series": lambda: pse.simulate_ar1(10**10, 0.5),
}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400_000_000,) * 2)
for name, case in cases.items():
    try:
        case()
        print(name, "was not refused")
    except pse.InputError as error:
        if not any(words in str(error) for words in ("limit", "at most", "2 to 100")):
            print(name, error)
"""


def test_every_limit_is_refused_before_the_memory_is_taken():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("", "")
