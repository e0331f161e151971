import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pystanevt as pse
from pystanevt.formula.covariates import read_covariates
from pystanevt.formula.design import Design
from pystanevt.formula.parser import parse

DATA = pd.DataFrame(
    {
        "x": [1.0, 2, 4, 8],
        "a b": [1, 0, 0, 0],
        "a-b": [0, 1, 0, 0],
        "class": list("uvwu"),
        "sea.level": 5.0,
    }
)


def columns(text, data=DATA):
    formula = parse(text, response=False)
    frame = read_covariates(data, [formula])
    design = Design.learn(formula, frame)
    return dict(
        zip(design.names, (design.matrix(frame) + design.means).T.round(9).tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("~ 1", {}),
        ("~ `a b` + `a-b`", {"a b": [1, 0, 0, 0], "a-b": [0, 1, 0, 0]}),
        ("~ I(x^2) + I(x > 2)", {"I(x**2)": [1, 4, 16, 64], "I(x>2)": [0, 0, 1, 1]}),
        ("~ cos(pi * x) + sea.level", {"cos(pi*x)": [-1, 1, 1, 1], "sea.level": [5] * 4}),
        ("~ max(x - 3, 0)", {"max(x-3,0)": [0, 0, 1, 5]}),
        ("~ class", {"class=v": [0, 1, 0, 0], "class=w": [0, 0, 1, 0]}),
        ("~ C(`a b`)", {"a b=1": [1, 0, 0, 0]}),
        ("~ x + x:C(`a b`)", {"x": [1, 2, 4, 8], "x:a b=1": [1, 0, 0, 0]}),
        ("~ x:C(`a b`)", {"x:a b=0": [0, 2, 4, 8], "x:a b=1": [1, 0, 0, 0]}),
        ("~ x * `a-b`", {"x": [1, 2, 4, 8], "a-b": [0, 1, 0, 0], "x:a-b": [0, 2, 0, 0]}),
    ],
)
def test_terms(text, expected):
    assert columns(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x^2", r"I\(year\*\*2\)"),
        ("y ~ x - 1", "intercept"),
        ("y ~ 0 + x", "intercept"),
        ("y ~ a-b", "backticks"),
        ("y ~ a b", "backticks"),
        ("y ~ (1 | g)", "'|' means nothing"),
        ("y ~ lg(x)", "Did you mean 'log'"),
        ("y ~ log(x, 2)", "takes 1 argument"),
        ("log(y) ~ x", "one column"),
        ("y ~ y", "its own covariate"),
        ("x + z", "needs a response"),
        ("y ~ " + "*".join("abcdefghijkl"), "too many"),
        (None, "is text"),
    ],
)
def test_refusals_say_why(text, message):
    with pytest.raises(pse.InputError, match=message):
        parse(text, response=True)


@pytest.mark.parametrize(
    "term", ["open('made', 'w')", "I(open('made', 'w'))", "{open('made', 'w')}"]
)
def test_a_formula_is_never_run(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pse.InputError):
        columns(f"~ x + {term}")
    assert not list(tmp_path.iterdir())


PIECES = [
    *"x+-*:()^~,=.1'`[/0 ",
    "class",
    "log(",
    "I(",
    "C(",
    "s(",
    "k=",
    "`a b`",
    "v0",
    "pi",
    "2.5",
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=20, max_size=20)
)
def test_any_text_is_understood_or_refused_by_name(texts):
    for text in texts:
        try:
            found = columns(f"~ {text}")
        except pse.InputError as error:
            assert str(error).endswith(".") or "term" in str(error)
        else:
            assert np.isfinite(list(found.values())).all()


@pytest.mark.parametrize("values", [["1,5", "2,5", "3,5", "4"], ["1", "T", "3", "4"]])
def test_spoilt_numbers_are_not_taken_for_a_factor(values):
    with pytest.raises(pse.InputError, match=r"mixes numbers with text.*C\(x\)"):
        columns("~ x", pd.DataFrame({"x": values}))


def test_an_ordered_factor_keeps_its_reference_level():
    sizes = pd.Categorical(["low", "high", "low"], ["low", "unused", "high"])
    assert columns("~ x", pd.DataFrame({"x": sizes})) == {"x=high": [0, 1, 0]}


@pytest.mark.parametrize(
    ("text", "rank"),
    [("a:b", 6), ("a + a:b", 6), ("a:b + a:c", 8), ("a:b:c", 12), ("x + x:a:b", 7), ("x:a:b", 7)],
)
def test_crossed_factors_span_their_cells_once(text, rank):
    cells = pd.MultiIndex.from_product([list("pq"), list("uvw"), list("yz"), [1.0, 3]])
    data = cells.to_frame(index=False, name=["a", "b", "c", "x"])
    matrix = np.column_stack([np.ones(24), *columns(f"~ {text}", data).values()])
    assert matrix.shape[1] == np.linalg.matrix_rank(matrix) == rank


@pytest.mark.parametrize("model", [pse.GEV, pse.GaussianAR1])
def test_a_linear_term_warns_only_far_outside_the_data(model):
    data = pd.DataFrame({"year": range(1990, 2020), "y": np.random.default_rng(0).gumbel(size=30)})
    fit = model("y ~ year").fit(data, seed=1, method="importance", draws=200)
    fit.predict({"year": [1900, 2120]})
    with pytest.warns(pse.ExtrapolationWarning, match="year to 20, far beyond.*1990 to 2019"):
        fit.predict({"year": 20})


def test_a_gev_follows_a_period_with_a_unit():
    data = pd.DataFrame({"date": pd.date_range("1900", periods=120, freq="YS")})
    cycle = 3 * np.sin(2 * np.pi * np.arange(120) / 11)
    data["y"] = np.random.default_rng(0).gumbel(cycle, 0.2)
    fit = pse.GEV("y ~ s(date, bs='cc', period='11 years', k=6)").fit(data, seed=1, draws=500)
    np.testing.assert_allclose(fit.predict(data)["median"], cycle, atol=0.3)
