"""Figures of additive models."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    RED,
    colours,
    in_order,
    labs,
    literal,
    panels,
    round_breaks,
    theme,
    whole_breaks,
)

_LEVELS_NAMED = 12


def snapshots(table: pd.DataFrame, x: str, y: str) -> p9.ggplot:
    """Draw the observed series above simulated ones, on one scale."""
    lines = table.reset_index(drop=True).assign(panel=in_order(table["panel"]))
    return (
        p9.ggplot(
            lines.assign(observed=lines["panel"] == "observed"), p9.aes("x", "y", colour="observed")
        )
        + p9.geom_line(size=0.4, show_legend=False)
        + p9.scale_colour_manual({True: INK, False: BLUE})
        + p9.facet_wrap("panel", ncol=1)
        + labs(x=x, y=y)
        + theme(7, 0.8 + 1.2 * lines["panel"].nunique())
    )


def terms(table: pd.DataFrame, y: str, interval: float, simultaneous: bool) -> p9.ggplot:
    """Draw each term in a panel: a curve with its band, or an interval for each level."""
    table = table.assign(panel=in_order(table["term"]))
    curves, levels = table[table["x"].notna()], table[table["x"].isna()]
    kind = "simultaneous" if simultaneous else "pointwise"
    caption = f"Bands: {interval:.0%} {kind} credible intervals."
    across = table["covariate"].iloc[0] if table["covariate"].nunique() == 1 else ""
    figure = p9.ggplot(mapping=p9.aes("x", "median")) + p9.geom_hline(yintercept=0, colour=GREY)
    if len(curves):
        named = (curves["level"] != "").any()
        curves = curves.assign(level=in_order(curves["level"].replace("", "all")))
        palette = colours(curves["level"].nunique())
        figure += p9.geom_ribbon(
            p9.aes(ymin="lower", ymax="upper", fill="level"), curves, alpha=0.2, show_legend=False
        )
        figure += p9.geom_line(p9.aes(colour="level"), curves, size=0.7, show_legend=bool(named))
        figure += [p9.scale_colour_manual(palette), p9.scale_fill_manual(palette)]
    if "direction" in table and (clear := curves["direction"] != "unclear").any():
        figure += p9.geom_point(data=curves[clear], colour=RED, size=0.5)
        caption += " Red: the band leaves out zero."
    if len(levels):
        by_term = levels.groupby("term")
        few = by_term["level"].transform("size") <= _LEVELS_NAMED
        levels = levels.assign(x=by_term.cumcount() + 1.0, name=levels["level"].map(literal))
        figure += p9.geom_pointrange(
            p9.aes(ymin="lower", ymax="upper"), levels, colour=BLUE, size=0.4
        )
        if few.any():
            figure += p9.geom_text(
                p9.aes(label="name"), levels[few], ha="left", nudge_x=0.08, size=8
            )
            figure += p9.geom_blank(
                data=pd.concat(levels.assign(x=levels["x"] + d) for d in (-0.5, 0.7))
            )
    figure += p9.scale_x_continuous(breaks=round_breaks)
    count = table["panel"].nunique()
    return (
        figure
        + labs(x=across, y=y, colour="", caption=caption)
        + panels(count, height=2.8 if count < 4 else 2)
    )


def autocorrelation(table: pd.DataFrame) -> p9.ggplot:
    """Draw the residuals' autocorrelation over the band of simulated series."""
    return (
        p9.ggplot(table.assign(panel=in_order(table["residuals"] + " residuals")), p9.aes("lag"))
        + p9.geom_hline(yintercept=0, colour=GREY)
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="median"), colour=BLUE)
        + p9.geom_point(p9.aes(y="observed"), colour=INK, size=1.4)
        + p9.scale_x_continuous(breaks=whole_breaks)
        + labs(
            x="Lag, in rows",
            y="Autocorrelation",
            caption="Points: observed. Band: 95% of the series that the fit simulates.",
        )
        + panels(2, height=2.8, scales="fixed")
    )


def spread(table: pd.DataFrame, title: str | None) -> p9.ggplot:
    """Draw each group's sd against the range that chance allows."""
    by_value = table.index.dtype.kind == "f"
    crowded = not by_value and len(table) > 2 * _LEVELS_NAMED
    x = (
        table.index
        if by_value
        else np.arange(1, len(table) + 1)
        if crowded
        else in_order(table.index)
    )
    return (
        p9.ggplot(table.reset_index(drop=True).assign(x=x), p9.aes("x", "sd"))
        + p9.geom_linerange(
            p9.aes(ymin="lower", ymax="upper"), colour=BLUE, alpha=0.25, size=1 if crowded else 5
        )
        + p9.geom_point(colour=INK)
        + p9.expand_limits(y=0)
        + labs(
            x=title or table.index.name,
            y="sd of the whitened residuals",
        )
        + labs(caption="Bars: 95% of what chance gives, if the spread is the same everywhere.")
        + theme(6, 3.8)
    )
