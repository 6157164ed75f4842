"""Fills in a report notebook, runs it, and saves it as a notebook or as one HTML file."""

import base64
import mimetypes
import os
import re
import tempfile
import warnings
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter

from detlab.core.comparison import Comparison
from detlab.core.errors import DetlabError, InputError, UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.text import listing, printable, quoted
from detlab.io.files import read_all
from detlab.io.output import refuse_inputs, write_file
from detlab.store.export import export

TEMPLATES = Path(__file__).parent.parent / "templates"
_MAX_TEMPLATE_BYTES = 256 << 20
_LONGEST_SOCKET = 96
"""The system allows a little over 100 bytes, and the kernel adds a number."""
_IMAGE = re.compile(r"""(?<=\]\()<?([^()<>\n"]+?)>?(?=(?: +"[^"\n]*")?\))|(?<=src=["'])([^"']+)""")
_WIDGET = "application/vnd.jupyter.widget-view+json"

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 14px/1.45 system-ui, sans-serif; color: #1a1a1a; max-width: 940px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: break-word; }}
h1 {{ font-size: 20px; }} img {{ max-width: 100%; height: auto; margin-top: 12px; }}
pre {{ white-space: pre-wrap; }} .anchor-link, .prompt, .dl-hint {{ display: none; }}
.output_subarea {{ overflow-x: auto; }} summary {{ cursor: pointer; }}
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
    notebook = read_notebook(source)
    slot = _slot(notebook, source)
    title = printable(f"{comparison.result}: {listing([s.name for s in comparison.sources], 3)}")
    with tempfile.TemporaryDirectory(prefix="detlab-report-") as scratch:
        # The kernel gets the comparison as an export, so that no log is parsed again.
        folder = export(comparison, Path(scratch, "export"), public=False)
        notebook.cells.insert(slot, _parameters(export=str(folder), title=title))
        _execute(notebook, source, scratch, slot)
    _embed_images(notebook, _folder(source))
    lasting = str(comparison.exported_to or "the folder written by detlab export")
    notebook.cells[slot].source = _parameters(export=lasting, title=title).source
    if suffix == ".ipynb":
        return write_file(file, nbformat.writes(notebook))
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    body, _ = exporter.from_notebook_node(notebook)
    return write_file(file, _PAGE.format(title=escape(title), body=body))


def read_notebook(source: Source) -> Any:
    """Without the parameters of an earlier run."""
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
    return notebook


def _slot(notebook: Any, source: Source) -> int:
    """The position for the cell of parameters."""
    for position, cell in enumerate(notebook.cells):
        if "parameters" in cell.metadata.get("tags", []):
            return position + 1
    raise InputError(f"{source.name} has no cell tagged 'parameters', to set `export` after")


def _parameters(**values: str) -> Any:
    code = "\n".join(f"{name} = {value!a}" for name, value in values.items())
    return nbformat.v4.new_code_cell(code, metadata={"tags": ["injected-parameters"]})


def _folder(template: Source) -> Path:
    return template.path.parent if template.path and template.path.is_file() else Path.cwd()


def _embed_images(notebook: Any, folder: Path) -> None:
    """Those that Markdown cells take from files, since the report is sent without them."""

    def embedded(link: re.Match[str]) -> str:
        file = folder / unquote(link[1] or link[2])
        kind = mimetypes.guess_type(file.name)[0] or ""
        if not kind.startswith("image/") or not os.path.isfile(file):
            return link[0]
        with os_errors("read", file):
            return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _IMAGE.sub(embedded, cell.source)


def _kernel(scratch: str) -> AsyncKernelManager:
    """One that other users cannot listen to: on a private socket, or else encrypted."""
    # With no kernel folders, the kernel is this Python and not one that the user installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    socket = os.path.join(scratch, "kernel")
    if os.name == "posix" and len(os.fsencode(socket)) <= _LONGEST_SOCKET:
        manager.transport, manager.ip = "ipc", socket
    elif zmq.has("curve"):
        manager.transport_encryption = "auto"
    return manager


def _execute(notebook: Any, source: Source, scratch: str, slot: int) -> None:
    """In the template's folder, as Jupyter would."""
    started: list[int] = []
    client = NotebookClient(
        notebook,
        km=_kernel(scratch),
        resources={"metadata": {"path": str(_folder(source))}},
        on_cell_execute=lambda cell, cell_index: started.append(cell_index),
        store_widget_state=False,
        record_timing=False,
        shutdown_kernel="immediate",
    )
    try:
        with warnings.catch_warnings():
            # On Windows, ZeroMQ says that it needs one more thread.
            warnings.filterwarnings("ignore", "Proactor event loop", RuntimeWarning)
            client.execute(cleanup_kc=True, env=os.environ | {"DETLAB_NO_PROGRESS": "1"})
    except CellExecutionError as error:
        cause = re.sub(r"\x1b\[[0-9;]*m", "", f"{error.ename}: {error.evalue}")
        failed = started[-1]
        start = quoted(notebook.cells[failed].source.strip().partition("\n")[0], 60)
        where = f"cell {failed + (failed < slot)} of {source.name}, which starts with {start},"
        raise DetlabError(f"{where} failed with {cause}") from None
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
