"""`detlab lab`: JupyterLab on a notebook whose explorer is already live."""

import itertools
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from detlab import kinds
from detlab.cli.comparers import any_comparison, take_flags
from detlab.cli.verdict import say
from detlab.core.demo import DEMO_NOTEBOOK
from detlab.core.errors import DetlabError, UsageError, os_errors
from detlab.core.kind import Call
from detlab.core.source import Source
from detlab.core.text import listing, printable
from detlab.store.folder import is_export

AT_START = "run-at-start"
"""The tag of the cells that have run when a new notebook opens."""
_HISTORY = "detlab:history"


def _is_store(path: str) -> bool:
    with os_errors("read", path):
        return os.path.isdir(path) and any(map(is_export, Path(path).iterdir()))


def _calls(inputs: Sequence[str], flags: Mapping[str, Any]) -> Iterator[Call]:
    """Each export or history store stands alone, and over two other inputs are sorted by kind."""
    alone = [path for path in inputs if is_export(path) or _is_store(path)]
    others = [path for path in inputs if path not in alone]
    groups = defaultdict(list)
    for path in others if others[2:] else ():
        groups[kind.name if (kind := kinds.kind_of(path)) else ""].append(path)
    headers = [path for path in others if path.endswith((".h", ".hpp"))]
    if headers and "trace" in groups and "layout" not in flags:
        rest = [path for path in inputs if path != headers[0]]
        yield from _calls(rest, {**flags, "layout": headers[:1]})
        return
    if len(groups) > 1 and all(groups):
        known = {name: {o.keyword for o in kinds.KINDS[name].options} for name in groups}
        for name in flags.keys() - set().union(*known.values()):
            raise UsageError(f"--{name.replace('_', '-')} applies to none of these inputs")
        for name, own in known.items():
            yield kinds.plan(groups[name], {flag: flags[flag] for flag in own & flags.keys()})
    elif others:
        yield kinds.plan(others, flags)
    for path in alone:
        if is_export(path):
            yield kinds.plan([path], {} if others else flags)
        elif flags and not others:
            raise UsageError(f"{path} is a store of exports, which takes no option")
        else:
            yield Call(_HISTORY, [path])


def _cell(call: Call, number: str) -> str:
    """It is tried first, so that no notebook opens on an error."""
    names = listing([Path(path).name or path for path in call.inputs], 4)
    try:
        summary = call.run().summary(1)
    except DetlabError as error:
        raise type(error)(f"cannot compare {names}: {error.args[0]}") from None
    say(printable(f"{summary.result}: {summary.headline}"))
    if call.function == _HISTORY:
        shown = f"display(history{number}, history{number}.plot())"
        return f"{call.source(f'history{number}')}\n{shown}"
    title = f"# r{number} compares {printable(names)}. Click for the code."
    explorer = f"explorer{number} = r{number}.explore()\nexplorer{number}"
    return f"{title}\n{call.source(f'r{number}')}\n{explorer}"


def notebook_for(inputs: Sequence[str], flags: Mapping[str, Any]) -> str:
    import nbformat

    v4: Any = nbformat.v4
    calls = _calls([os.path.expanduser(path) for path in inputs], flags)
    codes = [_cell(call, str(n) * (n > 1)) for n, call in enumerate(calls, 1)]
    folded = {"tags": [AT_START], "jupyter": {"source_hidden": True}}
    cells = [v4.new_code_cell(code, metadata=folded) for code in codes]
    cells.append(v4.new_code_cell('# r.to_parquet("run")\n# r.report("run.html")'))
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


def _notebook(inputs: Sequence[str], flags: Mapping[str, Any]) -> tuple[Path, bool]:
    """Its path, and whether it is new."""
    saved = [path for path in inputs if path.lower().endswith(".ipynb")]
    if saved and (inputs[1:] or flags):
        raise UsageError(f"{saved[0]} is a notebook: give it alone, with no comparing option")
    if saved:
        from detlab.views.report import read_notebook

        read_notebook(Source.of(saved[0]))
        return Path(saved[0]).expanduser(), False
    if not inputs:
        if flags:
            raise UsageError("the comparing options need inputs; with none, the demo opens")
        return write_new("detlab-demo", DEMO_NOTEBOOK.read_text(encoding="utf-8")), True
    stem = re.sub(r"[^\w-]+", "-", Path(inputs[0]).name.partition(".")[0], flags=re.ASCII)[:40]
    return write_new(f"detlab-{stem}".rstrip("-"), notebook_for(inputs, flags)), True


@any_comparison
@click.command()
@click.argument("inputs", nargs=-1, metavar="[INPUT ...]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The port on localhost.")
def lab(inputs: Sequence[str], no_browser: bool, port: int | None, **flags: Any) -> int:
    """Explore these inputs in JupyterLab, or with none the demo.

    A new notebook is written to the current folder, under a name that is not taken. Give a
    notebook to open it again, or a folder of exports for their history.
    """
    path, is_new = _notebook(inputs, take_flags(flags, kinds.all_options()))
    say(printable(f"opening {path}; stop the server with Ctrl-C"))
    path, here = path.resolve(), Path.cwd().resolve()
    root = here if path.is_relative_to(here) else path.parent
    command = [sys.executable, "-m", "detlab.cli.lab_server", AT_START if is_new else "", str(path)]
    address = f"/lab/tree/{quote(path.relative_to(root).as_posix())}"
    command += ["--ip=localhost", f"--ServerApp.root_dir={root}", f"--LabApp.default_url={address}"]
    command += ["--no-browser"] * no_browser + [f"--port={port}"] * bool(port)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    if os.name == "posix":
        os.execv(sys.executable, command)
    return subprocess.call(command)
