"""Figures that check a model against its data."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    in_order,
    labs,
    panels,
    round_breaks,
    theme,
    whole_breaks,
)


def qq(table: pd.DataFrame, reference: str, interval: float) -> p9.ggplot:
    """Draw ordered residuals against their expected values, inside an envelope."""
    return (
        p9.ggplot(table.reset_index(drop=True), p9.aes("expected"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="expected"), colour=BLUE)
        + p9.geom_point(p9.aes(y="residual"), colour=INK, size=1.2)
        + labs(x=f"Standard {reference} quantile", y="Residual")
        + labs(caption=f"If the model is right, {interval:.0%} of such points lie in the band.")
        + theme(5.2, 4.6)
    )


def prior_influence(table: pd.DataFrame) -> p9.ggplot:
    """Draw each parameter's distance from its prior against its shrinkage."""
    points = table.assign(name=in_order(table.index)).reset_index(drop=True)
    figure = (
        p9.ggplot(points, p9.aes("shrinkage", "distance"))
        + p9.geom_hline(yintercept=2, colour=GREY, linetype="dashed")
        + p9.expand_limits(x=(0, 1), y=(0, 2))
        + labs(x="Shrinkage: 1 - posterior variance / prior variance", colour="")
        + labs(y="Distance from the prior mean, in prior sds")
        + labs(
            caption="Left: the data said little. Above the line: the data and the prior disagree."
        )
        + theme()
    )
    if len(points) > len(PALETTE):
        return figure + p9.geom_point(colour=BLUE, size=2, alpha=0.7)
    coloured = p9.geom_point(p9.aes(colour="name"), size=3, alpha=0.8)
    return figure + coloured + p9.scale_colour_manual(PALETTE)


def coverage(table: pd.DataFrame) -> p9.ggplot:
    """Draw the share of true values covered against the width of the interval."""
    return (
        p9.ggplot(table, p9.aes("interval"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="interval"), colour=BLUE)
        + p9.geom_point(p9.aes(y="coverage"), colour=INK)
        + labs(x="Probability of the central interval", y="Share of true values inside")
        + labs(caption="Band: 95% of outcomes, if the parameters were independent.")
        + theme(5.2, 4.6)
    )


def replicates(table: pd.DataFrame) -> p9.ggplot:
    """Draw a histogram of each statistic over the replicates, with a line at the data's."""
    table = table.loc[:, table.notna().iloc[0] & table.iloc[1:].notna().any()]
    bars = []
    for name, values in table.iloc[1:].items():
        known = values.dropna()
        # A heavy tail would squeeze all the other bars into one.
        low, high = known.quantile([0.005, 0.985], interpolation="nearest")
        grain = np.diff(np.unique(known.round(12))).min(initial=max(high - low, 1e-9))
        width = grain * np.ceil(
            (high - low + grain) / 25 / grain
        )  # as many possible values in each bar
        counts, edges = np.histogram(known, np.arange(low - grain / 2, high + width, width))
        bars.append(
            pd.DataFrame({"name": name, "left": edges[:-1], "right": edges[1:], "count": counts})
        )
    long = pd.concat(bars, ignore_index=True)
    observed = pd.DataFrame({"panel": in_order(table.columns), "value": table.iloc[0].to_numpy()})
    return (
        p9.ggplot(long.assign(panel=in_order(long["name"])))
        + p9.geom_rect(
            p9.aes(xmin="left", xmax="right", ymin=0, ymax="count"), fill=BLUE, alpha=0.5
        )
        + p9.geom_vline(p9.aes(xintercept="value"), observed, colour=RED, size=0.9)
        + p9.scale_x_continuous(breaks=round_breaks)
        + p9.scale_y_continuous(breaks=[])
        + labs(x="", y="Replicates", caption="The line is the data's value.")
        + panels(len(observed), height=1.5)
    )


def calibration(table: pd.DataFrame, x: str) -> p9.ggplot:
    """Draw how far the share under each probability is from it, by ``parameter`` if given."""
    excess = (
        table[["share", "lower", "upper"]]
        .sub(table["probability"], axis=0)
        .assign(x=table["probability"])
    )
    several = "parameter" in table
    return (
        p9.ggplot(
            excess.assign(panel=in_order(table["parameter"])) if several else excess, p9.aes("x")
        )
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_hline(yintercept=0, colour=BLUE)
        + p9.geom_line(p9.aes(y="share"), colour=INK)
        + labs(
            x=x,
            y="Share below, less that probability",
            caption="Band: 95% of outcomes at each point, if all is calibrated.",
        )
        + (panels(table["parameter"].nunique(), scales="fixed") if several else theme(6, 3.8))
    )


def cross_validation(summary: pd.DataFrame, score: str) -> p9.ggplot:
    """Draw each forecaster's mean scores, by horizon if there are several."""
    table = summary.reset_index()
    titles = {"lpd": "lpd (higher is better)", score: f"{score.upper()} (lower is better)"}
    long = pd.concat(
        table.assign(name=title, mean=table[key], se=table[f"{key}_se"].fillna(0))
        for key, title in titles.items()
    )
    long = long.assign(panel=in_order(long["name"]), forecaster=in_order(long["forecaster"]))
    long = long[np.isfinite(long["mean"])].reset_index(drop=True)
    ahead = "horizon" in table and table["horizon"].nunique() > 1
    dodge = p9.position_dodge(0.3)
    figure = (
        p9.ggplot(long, p9.aes("horizon" if ahead else "forecaster", "mean", colour="forecaster"))
        + p9.geom_pointrange(
            p9.aes(ymin="mean - se", ymax="mean + se"), position=dodge, size=0.4, show_legend=ahead
        )
        + p9.scale_colour_manual(PALETTE)
        + labs(
            x="Steps ahead" if ahead else "",
            y="",
            colour="",
            caption="Bars: one standard error. Infinite scores are not drawn.",
        )
        + panels(2, height=2.8, scales="free_y")
    )
    return (
        figure + p9.geom_line(position=dodge) + p9.scale_x_continuous(breaks=whole_breaks)
        if ahead
        else figure
    )
