"""Run a percent-format vignette and write one HTML page: ``render_vignette.py SOURCE PAGE``."""

import sys
from pathlib import Path

import jupytext
from nbclient import NotebookClient
from nbconvert import HTMLExporter

source, page = map(Path, sys.argv[1:])
page.parent.mkdir(parents=True, exist_ok=True)
notebook = jupytext.read(source)
NotebookClient(
    notebook, kernel_name="python3", resources={"metadata": {"path": page.parent}}
).execute()
exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)
page.write_text(exporter.from_notebook_node(notebook)[0], "utf-8")
