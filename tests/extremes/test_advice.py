"""Each refusal's way out is followed as it is written, and gives what clean data give."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import genextreme

import pystanevt as pse

QUICK = {"seed": 1, "method": "importance", "draws": 250}
DATES = pd.date_range("2000", "2019-12-31", name="date")
Y = pd.Series(np.random.default_rng(0).gumbel(10, 1, len(DATES)), DATES, name="y")
TABLE, GRID = Y.reset_index(), Y.to_xarray().expand_dims(lat=[1.0])
MAXIMA, LARGEST = pse.block_maxima(Y), pse.block_maxima(Y, largest=3)
PEAKS = pse.peaks_over_threshold(Y, 15)
PLAIN = PEAKS[["year", "y"]].pipe(lambda table: pd.DataFrame(table.to_dict("list")))
YEARS, NORMAL = {"year": range(2000, 2020)}, pse.Normal(0, 1)
SUMMERS, TWICE = Y[DATES.month.isin([6, 7])], pd.concat([Y, Y.head(9) - 9])
PACKED = TABLE.assign(date=DATES.strftime("%Y%m%d").astype(int))
COUNTED = pd.DataFrame({"t": np.arange(len(Y)), "y": Y.to_numpy()})
WET = Y.where(Y > 9.5).to_frame()
ERAS = TABLE.assign(era=np.select([DATES.year < 2010, Y > 9], ["a", "b"], "c"))
ROUNDED = TABLE.assign(y=Y.round().to_numpy(), u=np.where(DATES.year < 2010, 14, 15))
WEEKDAYS = Y[DATES.day_of_week < 5]
DRY = (Y - 15.3).clip(lower=0)
blocks, peaks = pse.block_maxima, pse.peaks_over_threshold


def gev(data=MAXIMA, formula="y ~ 1", **settings):
    """Return the values that a GEV would be fitted to, and the years of its history."""
    seen = pse.GEV(formula, **settings).prepare(data).sample.observations
    return [*np.sort(seen.events.values), seen.levels.blocks.sum() if "history" in settings else 0]


def pot(data=TABLE, formula="y ~ 1", kind=pse.GPD, **settings):
    """Return the peaks that a threshold model would be fitted to, and its observed years."""
    sample = kind(formula, **{"threshold": 15} | settings).prepare(data).sample
    return [*np.sort(sample.rows["y"]), sample.years]


def process(*given, **settings):
    return pot(*given, kind=pse.PointProcess, **settings)


def values(table):
    return [*np.sort(np.ravel(table["y"] if isinstance(table, pd.DataFrame) else table)), 0]


def scan(series, thresholds=(15,), **settings):
    """Return the number of peaks over the first threshold."""
    return pse.scan_thresholds(series, thresholds, seed=1, **settings).stability["peaks"][0]


@cache
def trend():
    return pse.GEV("y ~ year").fit(MAXIMA, **QUICK)


def odds(**changes):
    event = {"level": 16, "factual": {"year": 2019}, "counterfactual": {"year": 2019}}
    return trend().attribution(**event | changes)["median"].iloc[0]


def risk(**span):
    """Return the risk over a span of ten years, over that which one year's chance implies."""
    yearly = trend().return_period(17, at={"year": 2010}, per_draw=True).to_numpy()
    found = trend().exceedance_risk(17, **span, per_draw=True).to_numpy()
    return np.median(found) / np.median(1 - (1 - 1 / yearly) ** 10)


def history(formula="y ~ 1", **columns):
    return gev(MAXIMA, formula, history=pd.DataFrame(columns))


def converted(data):
    text = data["date"].astype("Int64").astype("string")
    return data.assign(date=pd.to_datetime(text, format="%Y%m%d"))


TOPS, ALL_PEAKS = [*np.sort(Y.groupby(DATES.year).max()), 0], [*np.sort(PEAKS["y"]), 20]
OLD, THREE = [*TOPS[:-1], 10], values(LARGEST)
EXPERT = {"quantiles": pse.QuantilePrior([pse.Gamma(20, 1), pse.Gamma(2, 1), pse.Gamma(2, 1)])}
JOINT = {("location[Intercept]", "shape"): pse.MultivariateNormal([15, 0], np.eye(2))}
EXACT = {"years": 20, "peaks": False, "decluster": 3}

# The words of the message, the slip, the advice as followed, and the right answer.
# fmt: off
ADVICE = [
    # Records
    ('set_index("date")["value"]', lambda: blocks(Y.reset_index(drop=True)),
     lambda: values(blocks(TABLE.set_index("date")["y"])), TOPS),
    ('like table[["date", "flow"]]', lambda: blocks(ERAS),
     lambda: values(blocks(ERAS[["date", "y"]])), TOPS),
    ("Index it by the dates alone", lambda: blocks(Y.set_axis([DATES, DATES])),
     lambda: values(blocks(Y.set_axis([DATES, DATES]).droplevel(1))), TOPS),
    ("Date them or drop them", lambda: blocks(pd.concat([Y, pd.Series(9.0, [pd.NaT])])),
     lambda: values(blocks(Y[Y.index.notna()])), TOPS),
    ("groupby(...).max()", lambda: blocks(TWICE),
     lambda: values(blocks(TWICE.groupby("date").max())), TOPS),
    ("groupby(...).min()", lambda: blocks(-TWICE, minima=True),
     lambda: values(-blocks((-TWICE).groupby("date").min(), minima=True)["y"]), TOPS),
    ("Rename the series", lambda: blocks(Y.rename("year")),
     lambda: values(blocks(Y.rename("flow"))["flow"]), TOPS),
    ("Rename the members'", lambda: blocks(TABLE.assign(rank=1), member="rank"),
     lambda: values(blocks(TABLE.assign(run=1), member="run")), TOPS),
    ("Fill it in, or drop them", lambda: blocks(TABLE.assign(run=np.nan), member="run"),
     lambda: values(blocks(TABLE.assign(run=np.nan).fillna(1), member="run")), TOPS),
    ("cells of an array one by one", lambda: blocks(GRID, largest=3),
     lambda: values(blocks(GRID.sel(lat=1).to_series(), largest=3)), THREE),
    ("leave out member", lambda: blocks(GRID, member="lat"), lambda: values(blocks(GRID)), TOPS),
    ("Choose one variable", lambda: blocks(GRID.to_dataset()),
     lambda: values(blocks(GRID.to_dataset()["y"])), TOPS),
    ("name it with months=", lambda: blocks(SUMMERS),
     lambda: blocks(SUMMERS, months=(6, 7))["y"], SUMMERS.groupby(SUMMERS.index.year).max()),
    ('pass part_blocks="keep"', lambda: blocks(WEEKDAYS, weekends=True),
     lambda: blocks(WEEKDAYS, weekends=True, part_blocks="keep")["share"]
     .mean().round(1), 0.7),
    ("leave out min_coverage", lambda: blocks(Y, part_blocks="keep", min_coverage=0.5),
     lambda: values(blocks(Y, part_blocks="keep")), TOPS),
    ("like (6, 7, 8)", lambda: blocks(Y, months=(6, 8)), lambda: blocks(Y, months=(6, 7, 8))["y"],
     Y.where(DATES.month.isin([6, 7, 8])).groupby(DATES.year).max()),
    ("like days=1", lambda: blocks(Y, statistic="mean"),
     lambda: values(blocks(Y, statistic="mean", days=1)), TOPS),
    ('rolling("3D").sum()', lambda: blocks(WEEKDAYS, weekends=False, days=3),
     lambda: blocks(WEEKDAYS.rolling("3D").sum(), weekends=False)["y"],
     Y.where(DATES.day_of_week < 5, 0).rolling(3).sum().groupby(DATES.year).max()),
    ("Leave it out", lambda: blocks(Y, weekends=False), lambda: values(blocks(Y)), TOPS),
    ('a span like "3 days"', lambda: pot(decluster="soon"), lambda: pot(decluster="3 days"),
     ALL_PEAKS),
    ("same rows as the series", lambda: peaks(Y, Y[1:] * 0 + 15),
     lambda: values(peaks(Y, Y * 0 + 15))[:-1], ALL_PEAKS[:-1]),
    ("Lower it", lambda: pse.extremal_index(Y, 30),
     lambda: pse.extremal_index(Y, 15)["runs"], len(PEAKS) / (Y > 15).sum()),
    ("Raise it", lambda: pse.extremal_index(-Y, -30, minima=True),
     lambda: pse.extremal_index(-Y, -15, minima=True)["runs"], len(PEAKS) / (Y > 15).sum()),
    # Block maxima
    ("call block_maxima first", lambda: gev(pd.DataFrame({"y": np.zeros(100_001)})),
     lambda: gev(blocks(Y)), TOPS),
    ("Fit them with GPD", lambda: gev(PEAKS), lambda: pot(PEAKS), ALL_PEAKS),
    ('give block="year"', lambda: gev(LARGEST), lambda: gev(LARGEST, block="year"), THREE),
    ('like block="year"', lambda: gev(LARGEST, largest=1),
     lambda: gev(LARGEST, largest=1, block="year"), TOPS),
    ("leave out bounds and resolution", lambda: gev(LARGEST, block="year", resolution=1),
     lambda: gev(LARGEST, block="year"), THREE),
    ("Give each block one value", lambda: gev(LARGEST, "y ~ time", block="year"),
     lambda: gev(LARGEST.assign(time=LARGEST["year"]), "y ~ time", block="year"), THREE),
    ("Fit whole blocks only", lambda: gev(blocks(Y, largest=3, part_blocks="keep"), block="year"),
     lambda: gev(blocks(Y, largest=3, part_blocks="drop"), block="year"), THREE),
    ("without block= or share=", lambda: gev(blocks(DRY, largest=3), block="year", floor=0),
     lambda: gev(blocks(DRY, part_blocks="drop"), floor=0)[-9:-1], np.array(TOPS[-9:-1]) - 15.3),
    ('like ("low", "high")', lambda: gev(bounds="low"),
     lambda: gev(MAXIMA.eval("low = y - 1\nhigh = y + 1"), bounds=("low", "high")), TOPS),
    ("Leave scale= out", lambda: gev(MAXIMA, "y ~ year", scale="~ year", fixed_dispersion=True),
     lambda: gev(MAXIMA, "y ~ year", fixed_dispersion=True), TOPS),
    ("Use fewer terms", lambda: gev(MAXIMA, "y ~ C(year)"), lambda: gev(MAXIMA, "y ~ year"), TOPS),
    ("Leave one of them out", lambda: gev(prior=JOINT | {"shape": NORMAL}),
     lambda: gev(prior=JOINT), TOPS),
    ("not to both", lambda: gev(prior={"scale": pse.Fixed(1), "log_scale[Intercept]": NORMAL}),
     lambda: gev(prior={"scale": pse.Fixed(1)}), TOPS),
    ('like {"years": 76', lambda: history(threshold=[19]),
     lambda: history(years=[10], threshold=19), OLD),
    ("years is the number", lambda: history(n_years=[10], threshold=19),
     lambda: history(years=[10], threshold=19), OLD),
    ("Drop any period", lambda: history(years=[4, 0, 6], threshold=19),
     lambda: history(years=[4, 6], threshold=19), OLD),
    ("add 'year'", lambda: history("y ~ year", years=[10], threshold=19),
     lambda: history("y ~ year", years=[10], year=1995, threshold=19), OLD),
    ("Leave them out of history", lambda: history(year=range(1990, 2005), threshold=19),
     lambda: history(year=range(1990, 2000), threshold=19), OLD),
    # Peaks
    ("Give a threshold", lambda: pot(threshold=None), pot, ALL_PEAKS),
    ("Choose a lower one", lambda: pot(threshold=30), pot, ALL_PEAKS),
    ("Choose a higher one", lambda: pot((-Y).to_frame(), threshold=-30, minima=True),
     lambda: np.negative(pot((-Y).to_frame(), threshold=-15, minima=True)[-2::-1]), ALL_PEAKS[:-1]),
    ("Choose one with time=", lambda: pot(TABLE.assign(sent=DATES)),
     lambda: pot(TABLE.assign(sent=DATES), time="date"), ALL_PEAKS),
    ("name them with time=", lambda: pot(COUNTED, decluster="72h"),
     lambda: pot(COUNTED.assign(day=DATES), decluster="72h", time="day"), ALL_PEAKS),
    ("or give years=", lambda: pot(COUNTED, peaks=False),
     lambda: pot(COUNTED, peaks=False, years=20), ALL_PEAKS),
    ('format="%Y%m%d"', lambda: pot(PACKED, time="date"),
     lambda: pot(converted(PACKED), time="date"), ALL_PEAKS),
    ("count from zero", lambda: pot(COUNTED[:9].eval("t = t + 200001"), time="t", **EXACT),
     lambda: pot(COUNTED, time="t", **EXACT), ALL_PEAKS),
    ("as zeros if they were dry", lambda: pot(Y[Y > 10].to_frame()),
     lambda: pot(Y[Y > 10].reindex(DATES, fill_value=0).to_frame()), ALL_PEAKS),
    ("or give exposure=", lambda: pot(WET, "y ~ year", years=20),
     lambda: pot(WET, "y ~ year", exposure=YEARS), ALL_PEAKS),
    ("years or exposure, not both", lambda: pot(PLAIN, years=20, exposure=YEARS),
     lambda: pot(PLAIN, exposure=YEARS), ALL_PEAKS),
    ("a table of thresholds", lambda: process(PLAIN.assign(u=15), threshold="u", years=20),
     lambda: process(PLAIN.assign(u=15), threshold="u", exposure={"u": 15, "years": 20}),
     ALL_PEAKS),
    ("Rename that column", lambda: pot(TABLE.assign(years=DATES.year), "y ~ years"),
     lambda: pot(TABLE.assign(age=DATES.year), "y ~ age"), ALL_PEAKS),
    ("Use PointProcess", lambda: pot(prior=EXPERT), lambda: process(prior=EXPERT), ALL_PEAKS),
    ("only with one threshold. Use PointProcess", lambda: pot(ROUNDED, threshold="u"),
     lambda: process(ROUNDED, threshold="u", decluster=False)[:-1],
     np.sort(ROUNDED.query("y > u")["y"])),
    ("where 'era' is 'c'", lambda: pot(ERAS, "y ~ era"),
     lambda: pot(ERAS.replace({"era": {"c": "b"}}), "y ~ era"), ALL_PEAKS),
    ("Leave threshold out", lambda: pot(PEAKS, threshold=14), lambda: pot(PEAKS, threshold=None),
     ALL_PEAKS),
    # Scans
    ("peaks=True or peaks=False", lambda: scan(COUNTED["y"], None),
     lambda: scan(COUNTED["y"], peaks=False, years=20), len(PEAKS)),
    ("Index it by dates", lambda: scan(COUNTED["y"], None, peaks=False),
     lambda: scan(COUNTED["y"].set_axis(DATES), peaks=False), len(PEAKS)),
    ("make them the series' index", lambda: scan(PACKED.set_index("date")["y"]),
     lambda: scan(converted(PACKED).set_index("date")), len(PEAKS)),
    ("Give thresholds", lambda: scan(PLAIN["y"][:15], None, peaks=True, years=6),
     lambda: scan(PLAIN["y"][:15], peaks=True, years=6), 15),
    # Answers
    ("and not by both", lambda: odds(period=10), lambda: odds(level=None, period=10), 1),
    ("one climate", lambda: odds(factual=YEARS), odds, 1),
    ("Fill it in", lambda: risk(at={"year": [2010] * 9 + [np.nan]}),
     lambda: risk(at={"year": [2010] * 10}), 1),
    ("a single value for each", lambda: trend().predictive_bands(at=YEARS),
     lambda: trend().predictive_bands(at={"year": 2000})["median"][0],
     lambda: trend().predict({"year": 2000})["median"][0]),
]
# fmt: on


@pytest.mark.parametrize(("words", "slip", "mended", "right"), ADVICE, ids=[a[0] for a in ADVICE])
def test_the_advice_gives_the_right_answer(words, slip, mended, right):
    with pytest.raises(pse.InputError) as refusal:
        slip()
    assert words in str(refusal.value)
    np.testing.assert_allclose(mended(), right() if callable(right) else right, rtol=1e-6)


def test_a_gpd_allows_for_rounding_under_a_column_of_one_threshold():
    stated = pse.GPD("y ~ 1", threshold=14, resolution=1).mle(ROUNDED)
    found = pse.GPD("y ~ 1", threshold="u").mle(ROUNDED.assign(u=14))
    np.testing.assert_allclose(found.estimates, stated.estimates)


def test_levels_outside_the_season_are_no_part_of_a_factor():
    model, data = (
        pse.GPD("y ~ C(month)", threshold=13, months=(6, 7)),
        TABLE.assign(month=DATES.month),
    )
    np.testing.assert_allclose(
        model.mle(data).estimates, model.mle(data.query("month in (6, 7)")).estimates
    )


def test_a_scan_takes_the_meaning_of_our_peaks():
    troughs = peaks(-Y, -15, minima=True).set_index("time")["y"]
    life = pse.scan_thresholds(troughs, [-15.5], seed=1).mean_residual_life
    assert life["mean_excess"].item() == pytest.approx(PEAKS.query("y > 15.5")["y"].mean() - 15.5)


def test_a_fit_says_how_long_its_sums_are():
    assert "3-day sums or means" in repr(pse.GEV("y ~ 1").fit(blocks(Y, days=3), **QUICK))
    assert "3-day" in pse.GPD("y ~ 1").prepare(peaks(Y, 38, days=3)).sample.notes[0]


def test_the_maxima_of_months_need_their_number_in_a_year():
    months = Y.resample("MS").max().to_frame()
    with pytest.raises(pse.InputError, match="give blocks_per_year"):
        gev(months)
    found = pse.GEV("y ~ 1", blocks_per_year=12).fit(months, **QUICK).return_level(10).iloc[0]
    assert found["lower"] < genextreme.ppf(0.9 ** (1 / 365.25), 0, 10) < found["upper"]


def test_peaks_alone_are_left_out_one_by_one():
    model = pse.GPD("y ~ 1", threshold=15, years=20)
    with pytest.raises(pse.InputError, match=r"Use fit\.loo\(\)"):
        model.layout(PLAIN, None)
    assert model.fit(PLAIN, **QUICK).loo().pointwise.shape[0] == len(PLAIN)


def test_data_are_simulated_once_the_rate_follows_the_formula():
    def simulated(**rate):
        fit = pse.GPD("y ~ year", threshold=13, **rate).fit(TABLE, **QUICK)
        return len(fit.predictor.simulated_data(0, np.random.default_rng(0))) / len(fit.data)

    with pytest.raises(pse.InputError, match="Leave rate= out"):
        simulated(rate="~ 1")
    assert simulated() == pytest.approx(1, abs=0.2)
