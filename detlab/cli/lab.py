"""`detlab lab`: JupyterLab on a notebook whose explorer is already live."""

import itertools
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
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

Planned = tuple[Sequence[str], Mapping[str, Any]]
"""The inputs and flags of one comparison."""


def _is_store(path: str) -> bool:
    with os_errors("read", path):
        return os.path.isdir(path) and any(map(is_export, Path(path).iterdir()))


def _is_header(path: str) -> bool:
    return path.endswith((".h", ".hpp"))


def _by_kind(paths: Sequence[str], flags: Mapping[str, Any]) -> list[Planned]:
    """A mixture, as `folder/*` gives. Each kind gets the flags that it knows."""
    groups: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for path in paths:
        kind = None if _is_header(path) else kinds.kind_of(path)
        groups[kind.name if kind else path, os.path.isdir(path)].append(path)
    header = next(filter(_is_header, paths), None)
    if header and ("trace", False) in groups and "layout" not in flags:
        del groups[header, False]
        flags = {**flags, "layout": [header]}
    planned, unused = list[Planned](), set(flags)
    for (name, _), own in groups.items():
        options = kinds.KINDS[name].options if name in kinds.KINDS else ()
        known = flags.keys() & {option.keyword for option in options}
        planned.append((own, {flag: flags[flag] for flag in known}))
        unused -= known
    for name in unused:
        raise UsageError(f"--{name.replace('_', '-')} applies to none of these inputs")
    return planned


def _comparisons(inputs: Sequence[str], flags: Mapping[str, Any]) -> list[Planned]:
    """Each export or store stands alone. Two other inputs are one comparison."""
    alone = [path for path in inputs if is_export(path) or _is_store(path)]
    others = [path for path in inputs if path not in alone]
    if not others:
        return [([path], flags) for path in alone]
    is_mixture = others[2:] and len({getattr(kinds.kind_of(p), "name", "") for p in others}) > 1
    mixed = is_mixture or any(map(_is_header, others))
    together = _by_kind(others, flags) if mixed else [(others, flags)]
    return [*together, *(([path], {}) for path in alone)]


def _call(paths: Sequence[str], flags: Mapping[str, Any]) -> Call:
    if paths[1:] or is_export(paths[0]) or not _is_store(paths[0]):
        return kinds.plan(paths, flags)
    if flags:
        raise UsageError("a store of exports takes no option")
    return Call(_HISTORY, paths)


def _cell(call: Call, number: str) -> str:
    """It is tried first, so that no notebook opens on an error."""
    summary = call.run().summary(1)
    say(printable(f"{summary.result}: {summary.headline}"))
    if call.function == _HISTORY:
        shown = f"display(history{number}, history{number}.plot())"
        return f"{call.source(f'history{number}')}\n{shown}"
    names = listing([Path(path).name or path for path in call.inputs], 4)
    title = f"# r{number} compares {printable(names)}. Click for the code."
    explorer = f"explorer{number} = r{number}.explore()\nexplorer{number}"
    return f"{title}\n{call.source(f'r{number}')}\n{explorer}"


def notebook_for(inputs: Sequence[str], flags: Mapping[str, Any]) -> str:
    import nbformat

    v4: Any = nbformat.v4
    planned = _comparisons([os.path.expanduser(path) for path in inputs], flags)
    folded = {"tags": [AT_START], "jupyter": {"source_hidden": True}}
    cells: list[Any] = []
    left_out: list[str] = []
    for paths, own in planned:
        try:
            code = _cell(_call(paths, own), str(len(cells) + 1) * bool(cells))
        except DetlabError as error:
            # Among other comparisons, a stray input that makes none is no reason to stop.
            if paths[1:] or len(left_out) + 1 == len(planned):
                raise
            left_out.append(printable(f"left out {paths[0]}: {error}"))
            say(left_out[-1])
        else:
            cells.append(v4.new_code_cell(code, metadata=folded))
    cells[:0] = [v4.new_raw_cell("\n".join(left_out))] if left_out else []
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
