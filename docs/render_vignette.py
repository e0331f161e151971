"""Run a percent-format vignette: ``render_vignette.py SOURCE PAGE.html``.

It writes that page, and beside it the Markdown and the figures that the site is built from.
"""

import re
import sys
import tempfile
from pathlib import Path

import jupytext
from nbclient import NotebookClient
from nbconvert import HTMLExporter, MarkdownExporter
from nbconvert.writers import FilesWriter

source, page = map(Path, sys.argv[1:])
page.parent.mkdir(parents=True, exist_ok=True)
notebook = jupytext.read(source)
with tempfile.TemporaryDirectory() as folder:
    client = NotebookClient(
        notebook, kernel_name="python3", resources={"metadata": {"path": folder}}
    )
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", f"{folder}/kernel"
    client.execute()
for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
    for output in cell.outputs:
        # The vignettes show wrong models on purpose, and their text speaks of the misfits.
        if output.get("name") == "stderr" and re.search(r"(?<!Misfit)Warning", output.text):
            sys.exit(f"{source} warned: {output.text}")
        if "image/png" in output.get("data", {}):
            output.metadata["alt"] = f"The figure that this code draws: {cell.source}"
    cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]  # progress

text, figures = MarkdownExporter().from_notebook_node(
    notebook, {"output_files_dir": f"{source.stem}_files"}
)
FilesWriter(build_directory=str(page.parent)).write(text, figures, notebook_name=source.stem)
exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)
page.write_text(
    exporter.from_notebook_node(notebook, {"metadata": {"name": source.stem}})[0], "utf-8"
)
