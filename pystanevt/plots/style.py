"""The theme and the colours that all figures share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import plotnine as p9
from matplotlib.ticker import MaxNLocator
from mizani.breaks import breaks_extended

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PALETTE = [BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
INK, GREY = "#222222", "#8C8C8C"


def theme(width: float = 7, height: float = 4.2, **changes: Any) -> p9.theme:
    """Return the shared theme, for a figure of this size in inches."""
    return (
        p9.theme_minimal(base_size=10)
        + p9.theme(
            figure_size=(width, height),
            dpi=130,
            plot_background=p9.element_rect(fill="white", colour="white"),
            panel_grid_minor=p9.element_blank(),
            plot_margin=0.015,
            legend_position="bottom",
            plot_caption=p9.element_text(colour="#555555", size=8, ha="left"),
        )
        + p9.theme(**changes)
    )


def literal(text: Any) -> str:
    """Return a user's text so that it is drawn as it is, and not as mathematics."""
    return str(text).replace("$", r"\$")


def labs(**labels: Any) -> p9.labs:
    """Return axis and legend titles, drawn as they are."""
    return p9.labs(**{name: literal(text) for name, text in labels.items()})


def in_order(values: Iterable[Any]) -> "pd.Categorical[str]":
    """Return labels that keep their order of appearance in panels and legends."""
    codes, distinct = pd.factorize(pd.Series(values))
    return pd.Categorical.from_codes(codes, pd.Index([literal(value) for value in distinct]))


def colours(count: int) -> list[str]:
    """Return so many colours, repeating the palette if it runs out."""
    return [PALETTE[place % len(PALETTE)] for place in range(count)]


def panels(count: int, *, height: float = 1.9, scales: str = "free") -> list[Any]:
    """Return facets on the column ``panel``, and a theme large enough for them."""
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 12 else 5
    rows = -(-count // columns)
    return [
        p9.facet_wrap("panel", ncol=columns, scales=scales),
        theme(
            max(7, 2.3 * columns), 1.1 + height * rows, panel_spacing_x=0.025, panel_spacing_y=0.02
        ),
    ]


def whole_breaks(ends: tuple[float, float]) -> list[float]:
    """Return an axis's breaks at whole numbers only."""
    return [value for value in breaks_extended()(ends) if value == round(value)]


def round_breaks(ends: tuple[float, float]) -> list[float]:
    """Return a few breaks, at whole numbers if the axis spans several."""
    return list(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*ends))


def in_full(breaks: list[float]) -> list[str]:
    """Return an axis's labels with thousands separators, and never in powers of ten."""
    return [f"{value:,.10g}" for value in breaks]


def describe_rows(table: pd.DataFrame, covariates: list[str]) -> list[str]:
    """Return a label such as ``year = 1990`` for each row."""

    def pair(name: str, value: object) -> str:
        return f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"

    rows = table.iloc[:, : len(covariates)].to_numpy(object)
    return [", ".join(map(pair, covariates, row)) for row in rows]
