"""Writes a single output file, all or nothing."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from detlab.core.errors import UsageError, os_errors
from detlab.core.source import PathLike


def refuse_inputs(target: PathLike, inputs: Iterable[PathLike | None]) -> None:
    for given in filter(None, inputs):
        if os.path.isfile(target) and os.path.isfile(given) and os.path.samefile(target, given):
            raise UsageError(f"{target} is an input, and would be overwritten")


def write_file(target: PathLike, content: str | bytes) -> Path:
    path = Path(target).expanduser()
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    with os_errors("write", path):
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(data)
            return path
        final = path.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(f".detlab-{secrets.token_hex(6)}.tmp")
        try:
            draft.write_bytes(data)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    return path
