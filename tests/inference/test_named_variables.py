"""Each program writes named parameters, and its NumPy density names the same values."""

import numpy as np
import pytest

import pystanevt as pse
from pystanevt.backend.nuts import run_nuts
from studies.records import problem_of
from tests import families

SUMMER = {"threshold": 110, "months": (7, 8)}
CASES = {
    "gev": pse.GEV("tmax ~ s(year, k=5)", scale="~ year", prior={"shape": pse.Uniform(-0.6, -0.1)}),
    "point_process": pse.PointProcess("tmax ~ year", fixed_dispersion=True, **SUMMER),
    "gpd": pse.GPD("tmax ~ s(year, k=5)", resolution=1, **SUMMER),
    "floor": pse.GEV("tmax ~ year", floor=106),
    "additive": families.case("additive").model,
}


@pytest.mark.parametrize("name", CASES)
def test_stan_and_numpy_write_the_same_variables(name):
    problem = problem_of(CASES[name], families.case("gev" if name == "floor" else name).data)
    start = problem.start(2, np.random.default_rng(0))
    in_stan, _ = run_nuts(problem.program, problem.stan_data(), start, draws=20, seed=1, digits=17)
    in_numpy = problem.variables(in_stan["free"])
    np.testing.assert_allclose(
        problem.table.join(in_stan), problem.table.join(in_numpy), atol=1e-10
    )


@pytest.mark.parametrize("name", [name for name in CASES if name != "floor"])
def test_draws_are_read_from_the_names_and_never_from_the_free_numbers(name, monkeypatch):
    def without_free(*arguments, **options):
        variables, statistics = run_nuts(*arguments, **options)
        del variables["free"]
        return variables, statistics

    monkeypatch.setattr("pystanevt.inference.sampling.run_nuts", without_free)
    case = families.case(name)
    assert case.model.fit(case.data, seed=1).draws().equals(families.fitted(name).draws())
