"""The figure of observations among their predictive bands, for any family."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    in_full,
    in_order,
    labs,
    literal,
    panels,
    theme,
)

_CROWDED = 500


def bands(
    curves: pd.DataFrame,
    points: pd.DataFrame,
    x: str,
    y: str,
    legend: str,
    caption: str = "",
    *,
    line: str | None = None,
) -> p9.ggplot:
    """Draw ``points`` over bands, with the median of the band ``line``, by default the first.

    ``curves`` has ``x band median lower upper``, the widest band first, and ``points`` has ``x y``.
    Both may have a ``panel``. A dotted line marks the end of a record that the bands run beyond.
    """
    curves, points = (
        table if "panel" in table else table.assign(panel="") for table in (curves, points)
    )
    curves = curves.dropna().reset_index(drop=True)
    names, kinds = in_order(curves["panel"].astype(str)), in_order(curves["band"])
    curves = curves.assign(panel=names, band=kinds)
    points = points.assign(
        panel=pd.Categorical(list(map(literal, points["panel"])), names.categories)
    )
    count, crowded, line = len(names.categories), len(points) > _CROWDED, line or str(kinds[0])
    # Intervals of one distribution differ in shade; a prediction and a mean differ in colour.
    fills = [ORANGE if kind == "prediction" else BLUE for kind in kinds.categories]
    shades = (
        np.linspace(0.15, 0.3, len(fills)) if len(set(fills)) < len(fills) else [0.3] * len(fills)
    )
    figure = (
        p9.ggplot(curves, p9.aes("x"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper", fill="band", alpha="band"))
        + p9.geom_point(
            p9.aes(y="y"),
            points,
            colour="none",
            fill=INK,
            size=0.8 if crowded else 1.6,
            alpha=0.6 if crowded else 1,
        )
        + p9.geom_line(
            p9.aes(y="median"),
            curves[curves["band"] == line],
            colour=RED if line == "prediction" else BLUE,
        )
        + p9.scale_fill_manual(fills)
        + p9.scale_alpha_manual(list(shades))
        + p9.scale_y_continuous(labels=in_full)
        + labs(x=x, y=y, fill=legend, alpha=legend, caption=caption)
    )
    if count > 1:
        return figure + panels(count, height=3.2 if count < 4 else 2.2, scales="free_x")
    if len(points) and curves["x"].min() <= points["x"].max() < curves["x"].max():
        figure += p9.geom_vline(xintercept=points["x"].max(), colour=GREY, linetype="dotted")
    return figure + theme()
