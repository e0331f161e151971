"""Write text, tables and figures as HTML. Everything that is passed in is escaped."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

_MOST_ROWS = 60
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; margin: 2rem auto;
       max-width: 54rem; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
pre { background: #f5f7f9; padding: 0.8rem; white-space: pre-wrap; }
img { max-width: 100%; display: block; margin: 1rem 0; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums;
        overflow-wrap: normal; }
th, td { padding: 0.2rem 0.6rem; border-bottom: 1px solid #e4e4e4; text-align: right;
         white-space: nowrap; }
.words { text-align: left; white-space: normal; }
ul { list-style: none; padding: 0; }
li { border-left: 4px solid #8c8c8c; padding: 0.2rem 0.8rem; margin: 0.4rem 0; }
li.passed { border-color: #009e73; }
li.FAILED, li.Problem, li.Misfit { border-color: #d55e00; background: #fdf3ec; }
"""


@dataclass(frozen=True)
class Verbatim:
    """Text whose lines and spaces matter."""

    text: str


# A part is a paragraph, verbatim text, a list of (verdict, sentence), a table or a figure.
Section = tuple[str, list[Any]]


def document(title: str, sections: Iterable[Section]) -> str:
    """Return a page that needs no other file, no network and no script."""
    body = "\n".join(
        f"<h2>{escape(name)}</h2>\n{fragment(parts, name)}" for name, parts in sections
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}\n</body></html>\n"
    )


def fragment(parts: Iterable[Any], about: str = "") -> str:
    """Return some parts as HTML."""
    return "\n".join(_part(part, about) for part in parts)


def _part(part: Any, about: str) -> str:
    match part:
        case str():
            return f"<p>{escape(part)}</p>"
        case Verbatim(text):
            return f"<pre>{escape(text)}</pre>"
        case list():
            items = (
                f'<li class="{escape(kind)}"><b>{escape(kind)}:</b> {escape(text)}</li>'
                for kind, text in part
            )
            return f"<ul>{''.join(items)}</ul>"
        case pd.DataFrame():
            return _table(part)
    image = io.BytesIO()
    part.save(image, format="png", dpi=110, verbose=False)
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="Figure: {escape(about)}" src="data:image/png;base64,{encoded}">'


def _table(table: pd.DataFrame) -> str:
    named = any(name is not None for name in table.index.names)
    shown = table.head(_MOST_ROWS).reset_index(drop=not named, allow_duplicates=True)
    styles = ["" if dtype.kind in "fiu" else ' class="words"' for dtype in shown.dtypes]

    def row(tag: str, cells: Iterable[Any]) -> str:
        tagged = (
            f"<{tag}{style}>{escape(_text(cell))}</{tag}>"
            for cell, style in zip(cells, styles, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"

    rows = [row("th", shown.columns)]
    rows += [row("td", cells) for cells in shown.itertuples(index=False)]
    more = f"<p>And {len(table) - _MOST_ROWS:,} more rows.</p>" if len(table) > _MOST_ROWS else ""
    return f'<div class="table"><table>{"".join(rows)}</table></div>{more}'


def _text(cell: Any) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if not isinstance(cell, float):
        return str(cell)
    if np.isnan(cell):
        return ""
    return f"{cell:,.0f}" if 1e4 <= abs(cell) < 1e12 else f"{cell:.4g}"
