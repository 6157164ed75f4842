"""`detlab lab`: JupyterLab on a new notebook."""

import itertools
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from detlab import kinds
from detlab.cli.verdict import say
from detlab.core.demo import DEMO_NOTEBOOK
from detlab.core.errors import os_errors
from detlab.core.text import printable
from detlab.store.folder import is_export


def _cells(inputs: Sequence[str], replay: bool) -> list[str]:
    """One for each comparison that the inputs make."""
    groups = defaultdict(list)
    for path in (os.path.abspath(os.path.expanduser(given)) for given in inputs):
        kind = None if replay else kinds.kind_of(path)
        groups[path if is_export(path) else kind and kind.name].append(path)
    cells = []
    for number, paths in enumerate(groups.values(), 1):
        name = f"r{number}" if number > 1 else "r"
        call = kinds.plan(paths, {"replay": True} if replay else {})
        cells.append(f"{call.source(name)}\n{name}.explore()")
    return cells


def notebook_for(inputs: Sequence[str], replay: bool = False) -> str:
    import nbformat

    v4: Any = nbformat.v4
    cells = [
        v4.new_markdown_cell("Click the cell below and press **Shift+Enter**."),
        *map(v4.new_code_cell, _cells(inputs, replay)),
        v4.new_code_cell('# r.to_parquet("run")\n# r.report("run.html")'),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})))


def write_new(stem: str, content: str) -> Path:
    """Under the first name that is free."""
    for number in itertools.count(1):
        path = Path(f"{stem}{f'-{number}' if number > 1 else ''}.ipynb")
        with os_errors("write", path):
            try:
                with path.open("x", encoding="utf-8") as file:
                    file.write(content)
                break
            except FileExistsError:
                continue
    return path


@click.command()
@click.argument("inputs", nargs=-1, metavar="[INPUT ...]")
@click.option("--replay", is_flag=True, help="The two inputs are a golden log and an IMPL file.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The port on localhost.")
def lab(inputs: Sequence[str], replay: bool, no_browser: bool, port: int | None) -> int:
    """Open JupyterLab on a new notebook for these inputs, or on the demo.

    The notebook is written to the current folder, under a name that is not taken.
    """
    if inputs:
        stem = re.sub(r"[^\w-]+", "-", Path(inputs[0]).name.partition(".")[0], flags=re.ASCII)[:40]
        path = write_new(f"detlab-{stem}".rstrip("-"), notebook_for(inputs, replay))
    else:
        path = write_new("detlab-demo", DEMO_NOTEBOOK.read_text(encoding="utf-8"))
    say(printable(f"opening {path}; stop the server with Ctrl-C"))
    command = [sys.executable, "-m", "detlab.cli.lab_server", str(path), "--ip=localhost"]
    command += [f"--ServerApp.root_dir={Path.cwd()}", f"--LabApp.default_url=/lab/tree/{path}"]
    command += ["--no-browser"] * no_browser + [f"--port={port}"] * bool(port)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    if os.name == "posix":
        os.execv(sys.executable, command)
    return subprocess.call(command)
