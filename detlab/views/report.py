"""Fills in a report notebook, runs it, and saves it as a notebook or as one HTML file."""

import os
import re
import tempfile
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter

from detlab.core.comparison import Comparison
from detlab.core.errors import DetlabError, InputError, UsageError
from detlab.core.source import PathLike, Source
from detlab.core.text import listing, printable
from detlab.io.files import read_all
from detlab.io.output import refuse_inputs, write_file
from detlab.store.export import export

TEMPLATES = Path(__file__).parent.parent / "templates"
_MAX_TEMPLATE_BYTES = 256 << 20
_WIDGET = "application/vnd.jupyter.widget-view+json"

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 14px/1.45 system-ui, sans-serif; color: #1a1a1a; max-width: 940px;
  margin: 24px auto; padding: 0 16px; }}
h1 {{ font-size: 20px; }} img {{ max-width: 100%; height: auto; margin-top: 12px; }}
pre {{ white-space: pre-wrap; }} .anchor-link, .prompt {{ display: none; }}
table {{ border-collapse: collapse; }} th, td {{ padding: 2px 8px; }}
@media print {{ body {{ margin: 0; max-width: none; }} img {{ break-inside: avoid; }} }}
</style></head><body>
{body}
</body></html>
"""


def write_report(comparison: Comparison, file: PathLike, template: PathLike | None) -> Path:
    suffix = Path(file).suffix.lower()
    if suffix not in (".html", ".ipynb"):
        raise UsageError(f"{file}: a report is a .html or an .ipynb file")
    refuse_inputs(file, [template, *(source.path for source in comparison.sources)])
    source = Source.of(template or TEMPLATES / "report.ipynb")
    notebook, slot = _read_template(source)
    title = printable(f"{comparison.result}: {listing([s.name for s in comparison.sources], 3)}")
    with tempfile.TemporaryDirectory(prefix="detlab-report-") as scratch:
        # The kernel gets the comparison as an export, so that no log is parsed again.
        folder = export(comparison, Path(scratch, "export"), public=False)
        notebook.cells.insert(slot, _parameters(export=str(folder), title=title))
        _execute(notebook, source, scratch)
    lasting = str(comparison.exported_to or "the folder written by detlab export")
    notebook.cells[slot].source = _parameters(export=lasting, title=title).source
    if suffix == ".ipynb":
        return write_file(file, nbformat.writes(notebook))
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    body, _ = exporter.from_notebook_node(notebook)
    return write_file(file, _PAGE.format(title=escape(title), body=body))


def _read_template(source: Source) -> tuple[Any, int]:
    """The notebook, and the position for the cell of parameters."""
    text = read_all(source, _MAX_TEMPLATE_BYTES)
    try:
        notebook = nbformat.reads(text.decode(), as_version=4)
        notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
        tags = [cell.metadata.get("tags", []) for cell in notebook.cells]
        notebook.cells = [
            cell
            for cell, own in zip(notebook.cells, tags, strict=True)
            if "injected-parameters" not in own
        ]
        for position, cell in enumerate(notebook.cells):
            cell.setdefault("id", f"cell-{position}")
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{source.name} is not a notebook: {error!s:.120}") from None
    for position, cell in enumerate(notebook.cells):
        if "parameters" in cell.metadata.get("tags", []):
            return notebook, position + 1
    raise InputError(f"{source.name} has no cell tagged 'parameters', to set `export` after")


def _parameters(**values: str) -> Any:
    code = "\n".join(f"{name} = {value!a}" for name, value in values.items())
    return nbformat.v4.new_code_cell(code, metadata={"tags": ["injected-parameters"]})


def _execute(notebook: Any, source: Source, scratch: str) -> None:
    # With no kernel folders, the kernel is this Python and not one that the user installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # no port for other users to reach
        manager.transport, manager.ip = "ipc", os.path.join(scratch, "kernel")
    client = NotebookClient(notebook, km=manager, store_widget_state=False, record_timing=False)
    client.shutdown_kernel = "immediate"
    try:
        client.execute(cleanup_kc=True, env=os.environ | {"DETLAB_NO_PROGRESS": "1"})
    except CellExecutionError as error:
        cause = re.sub(r"\x1b\[[0-9;]*m", "", f"{error.ename}: {error.evalue}")
        raise DetlabError(f"a cell of {source.name} failed with {cause}") from None
    except RuntimeError as error:
        raise DetlabError(f"the kernel for {source.name} failed: {error}") from None
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if _WIDGET not in out.get("data", {})]
