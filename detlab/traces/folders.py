"""Finds the logs that a folder stands for."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from detlab.core.errors import InputError, UsageError
from detlab.core.source import PathLike
from detlab.io.files import head_of
from detlab.io.folders import entries
from detlab.store.folder import Export, is_export
from detlab.traces.format.detect import trace_role
from detlab.traces.result.trace import Trace

_LOG_NAME = re.compile(r".*\.(jsonl|ndjson)(\.(gz|zst|xz|bz2))?", re.IGNORECASE)


def _is_log(path: Path) -> bool:
    """By its name, or by its content as with `run.jsonl.1`."""
    named = bool(_LOG_NAME.fullmatch(path.name))
    return not path.is_dir() and (
        named or (path.is_file() and trace_role(head_of(path)) == "trace")
    )


def unread_in(items: Iterable[Any]) -> tuple[str, ...]:
    """The subfolders and the hidden logs of the folders among these inputs."""
    paths = (Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike))
    folders = [path for path in paths if path.is_dir() and not is_export(path)]
    names = [p.name for folder in folders for p in entries(folder) if p.is_dir()]
    names += [
        p.name for folder in folders for p in folder.glob(".*") if _LOG_NAME.fullmatch(p.name)
    ]
    return tuple(sorted(names))


def logs_in(item: PathLike | Trace) -> Sequence[PathLike | Trace]:
    if isinstance(item, list | tuple):
        return [found for member in item for found in logs_in(member)]
    if isinstance(item, Trace):
        return [item]
    if not isinstance(item, str | os.PathLike):
        raise UsageError(f"expected a path or a Trace, not {type(item).__name__}")
    if is_export(folder := Path(item).expanduser()):
        Export(folder).refuse_newer_inputs()
    if not folder.is_dir() or is_export(folder):
        return [item]
    if not (logs := list(filter(_is_log, entries(folder)))):
        raise InputError(f"{folder} is a folder with no .jsonl log in it, and not an export")
    return logs
