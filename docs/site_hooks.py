"""Add the README, the vignettes and the API reference to the site that MkDocs builds."""

import inspect
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import pystanevt as pse

ROOT = Path(__file__).parent.parent
# Each public name goes on the first page that has a part of its module's name.
REFERENCE = {
    "extremes": ("Extreme values", ["extremes"]),
    "markov": ("Markov models", ["markov"]),
    "additive": ("Additive models", ["additive"]),
    "many": ("Many series", ["many"]),
    "checks": ("Checking and comparing", ["checks"]),
    "priors": ("Priors and data sets", ["priors", "datasets"]),
    "core": ("Every model and fit", ["pystanevt"]),
}


def on_files(files: Files, config: Any) -> Files:
    """Add the pages that are not under docs/."""
    pages = {
        "index.md": (ROOT / "README.md").read_text("utf-8").replace("](docs/", "]("),
        "changelog.md": (ROOT / "CHANGELOG.md").read_text("utf-8"),
    }
    pages |= {f"reference/{page}.md": f"# {title}\n" for page, (title, _) in REFERENCE.items()}
    items = {name: getattr(pse, name) for name in pse.__all__ if name[0] != "_"}
    for name, item in sorted(items.items(), key=lambda pair: _rank(pair[1])):
        module = getattr(item, "__module__", item.__name__).split(".")
        page = next(page for page, (_, parts) in REFERENCE.items() if set(parts) & set(module))
        pages[f"reference/{page}.md"] += f"\n::: pystanevt.{name}\n"
    for uri, text in pages.items():
        files.append(File.generated(config, uri, content=text))
    built = ROOT / "build" / "vignettes"
    for path in [*built.glob("*.md"), *built.glob("*_files/*")]:
        files.append(
            File.generated(
                config, f"vignettes/{path.relative_to(built).as_posix()}", abs_src_path=str(path)
            )
        )
    return files


def _rank(item: Any) -> int:
    """Put models first, then functions, then the results that they return."""
    return (
        0
        if inspect.isclass(item) and issubclass(item, pse.Model)
        else 1
        if inspect.isfunction(item)
        else 2
    )
