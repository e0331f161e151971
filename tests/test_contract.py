"""What every model and every fit must do."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import plotnine
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from tests import families
from tests.oracles import drawn_texts

pytestmark = pytest.mark.parametrize("name", families.ALL_NAMES)

SUMMARY = "mean sd q2.5 q25 q50 q75 q97.5 mcse ess_bulk ess_tail r_hat"


@pytest.fixture
def case(name):
    return families.case(name)


@pytest.fixture
def fit(name):
    return families.fitted(name)


def odd_rows(data):
    """The last rows, shuffled, under an index that repeats."""
    rows = data.tail(6).sample(frac=1, random_state=1)
    return rows.set_axis(pd.Index(list("zzyxxa"), name="label"))


def test_model_is_immutable_and_describes_itself(case):
    with pytest.raises(dataclasses.FrozenInstanceError):
        case.model.prior = None
    assert "Prior" in repr(case.model)
    assert pickle.loads(pickle.dumps(case.model)) == case.model


def test_draws_and_summary(fit):
    draws, summary = fit.draws(), fit.summary()
    assert draws.index.names == ["chain", "draw"]
    assert draws.index.levshape == (4, 1000)
    assert list(summary) == SUMMARY.split()
    assert list(summary.index) == list(draws)
    np.testing.assert_allclose(summary["mean"], draws.mean())
    np.testing.assert_allclose(summary["q97.5"], draws.quantile(0.975))
    assert fit.diagnostics.ok
    assert (fit.diagnostics.divergences, fit.diagnostics.problems) == (0, [])
    assert ("Checks passed" in repr(fit)) == (not fit.diagnostics.misfits)


def test_a_fit_records_how_to_repeat_it(case, fit):
    unseeded = case.model.fit(case.data, method="nuts")
    record = unseeded.provenance
    assert (record["program_version"].isdigit(), len(record["program_hash"])) == (True, 64)
    assert record["cmdstan_version"].startswith("2.")
    again = case.model.fit(case.data, method="nuts", seed=record["seed"])
    assert_frame_equal(again.draws(), unseeded.draws(), check_exact=True)
    assert not again.draws().equals(fit.draws())


def test_untidy_data_give_the_same_draws_and_are_not_modified(case, fit):
    untidy = case.data.sample(frac=1, random_state=0).assign(**{"note é": "x", "other": np.inf})
    untidy.index = [7] * len(untidy)
    before = untidy.copy()
    assert_frame_equal(case.model.fit(untidy, seed=1).draws(), fit.draws(), check_exact=True)
    assert_frame_equal(untidy, before)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype("category"),
        lambda table: table.astype(dict.fromkeys(table.select_dtypes("number"), "float32")),
        lambda table: table.astype(object).map(lambda cell: "" if pd.isna(cell) else f" {cell}"),
    ],
    ids=["nullable", "arrow", "categorical", "float32", "text"],
)
def test_column_types_do_not_matter(case, fit, convert):
    converted = case.model.fit(convert(case.data), seed=1)
    assert_frame_equal(converted.draws(), fit.draws(), check_exact=True)
    assert_frame_equal(fit.predict(convert(case.data).tail(5)), fit.predict(case.data.tail(5)))


@pytest.mark.parametrize("bad", ["12,5", "T", np.inf, -9999])
def test_bad_values_are_refused_by_column_and_row(case, bad, no_sampling):
    spoilt = case.data.astype({case.response: object}).set_axis(np.arange(len(case.data)) + 700)
    spoilt.loc[711, case.response] = bad
    with pytest.raises(pse.InputError, match=rf"'{case.response}'.*{bad}.*row 711"):
        case.model.fit(spoilt)


def test_missing_responses_are_counted(case):
    holed = case.data.dropna().reset_index(drop=True)
    holed[case.response] = holed[case.response].mask(holed.index.isin([3, 9]))
    fit = case.model.fit(holed, seed=1)
    assert "Left out 2 row" in repr(fit)
    assert_frame_equal(fit.draws(), case.model.fit(holed.dropna(), seed=1).draws())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"method": "nut"}, "'auto', 'nuts'"),
        ({"seed": -1}, "seed must be"),
        ({"draws": 10.5}, "draws must be"),
        ({"adapt_delta": 1}, "adapt_delta must be"),
        ({"draws": 10**9}, "fewer draws"),
    ],
)
def test_bad_options_are_refused(case, options, message, no_sampling):
    with pytest.raises(pse.InputError, match=message):
        case.model.fit(case.data, **options)


def test_bad_tables_are_refused(case, no_sampling):
    misspelt = case.data.rename(columns={case.response: case.response + "s"})
    doubled = pd.concat([case.data, case.data[[case.response]]], axis=1)
    for table, message in [
        (case.data.iloc[:0], "empty"),
        (case.data.to_numpy(), "must be a pandas DataFrame"),
        (misspelt, f"Did you mean '{case.response}s'"),
        (doubled, "2 columns are named"),
    ]:
        with pytest.raises(pse.InputError, match=message):
            case.model.fit(table)


def test_results_keep_the_callers_order_and_index(case, fit):
    new, in_order = odd_rows(case.data), case.data.tail(6)
    order = in_order.reset_index(drop=True).sample(frac=1, random_state=1).index
    assert list(fit.predict(new).index) == list(new.index)
    np.testing.assert_allclose(fit.predict(new), fit.predict(in_order).iloc[order], rtol=1e-6)
    simulated = fit.simulate(new, draws=7, seed=3)
    assert (simulated.dims, simulated.shape) == (("sample", "row"), (7, 6))
    assert list(simulated["row"].to_numpy()) == list(new.index)
    assert simulated.equals(fit.simulate(new, draws=7, seed=3))
    assert not simulated.equals(fit.simulate(new, draws=7, seed=4))


def test_scores_of_held_out_rows(case, fit, name):
    scored = case.data.loc[fit.data.index] if name in families.THRESHOLD_NAMES else case.data
    held_out = odd_rows(scored)
    scores = case.model.fit(case.data.drop(scored.index[-6:]), seed=1).score(held_out)
    assert list(scores) == ["lpd", case.score]
    assert list(scores.index) == list(held_out.index)
    assert np.isfinite(scores["lpd"]).all()
    assert (scores[case.score] > 0).all()


def test_too_large_a_simulation_is_refused(case, fit):
    with pytest.raises(pse.InputError, match="fewer draws"):
        fit.simulate(case.data, draws=10**9)


def test_prior_draws_are_exact_and_wider(case, fit):
    exact = case.model.sample_prior(case.data, seed=1)
    assert exact.method == "exact"
    assert "prior draws" in repr(exact)
    assert list(exact.draws()) == list(fit.draws())
    assert exact.summary()["sd"].median() > fit.summary()["sd"].median()


def test_to_arviz(fit):
    import arviz_stats

    tree = fit.to_arviz()
    assert set(tree.children) == {"posterior", "sample_stats", "log_likelihood", "observed_data"}
    [pointwise] = tree["log_likelihood"].data_vars.values()
    assert pointwise.dims == ("chain", "draw", "row")
    assert np.isfinite(pointwise).all()
    name = fit.summary().index[-1]
    ess = arviz_stats.ess(tree, var_names=[name])[name]
    assert float(ess) == pytest.approx(fit.summary().loc[name, "ess_bulk"])


@pytest.mark.parametrize("plot", ["plot_trace", "plot_densities", "plot_intervals", "plot_pairs"])
def test_plots_name_their_parameters(fit, plot):
    names = list(fit.draws())[-2:]
    figure = getattr(fit, plot)(names)
    assert isinstance(figure, plotnine.ggplot)
    assert set(names) <= set(drawn_texts(figure))


def assert_same_fit(copy, fit, case):
    assert (type(copy), copy.model, copy.method) == (type(fit), fit.model, fit.method)
    assert (copy.provenance, repr(copy)) == (fit.provenance, repr(fit))
    for table in ("draws", "summary"):
        assert_frame_equal(getattr(copy, table)(), getattr(fit, table)(), check_exact=True)
    assert_frame_equal(copy.data, fit.data)
    assert_frame_equal(copy.priors, fit.priors)
    assert_frame_equal(copy.predict(case.data.tail(4)), fit.predict(case.data.tail(4)))


def test_save_and_load_without_stan(case, fit, tmp_path, monkeypatch):
    path = tmp_path / "my fit é.nc"
    fit.save(path)
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "none"))
    assert list(tmp_path.iterdir()) == [path]
    assert_same_fit(pse.load(path), fit, case)


def test_pickle(case, fit):
    assert_same_fit(pickle.loads(pickle.dumps(fit)), fit, case)
