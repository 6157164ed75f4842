"""Writes a single output file, all or nothing."""

import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from detlab.core.errors import UsageError, os_errors
from detlab.core.source import PathLike

# Windows refuses to rename or remove a file while a reader or a virus scanner has it open.
_PATIENCE_SECONDS = 10.0 if os.name == "nt" else 0.0


def patiently(change: Callable[..., object], *paths: Path) -> None:
    """Rename or remove, waiting for other programs to close the files."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            change(*paths)
            return
        time.sleep(0.05)
    try:
        change(*paths)
    except PermissionError as error:
        if not _PATIENCE_SECONDS:
            raise
        why = f"{paths[-1].name} is read-only, or open in another program"
        raise PermissionError(errno.EACCES, why) from error


def same_file(a: PathLike, b: PathLike) -> bool:
    a, b = os.path.expanduser(a), os.path.expanduser(b)
    return os.path.isfile(a) and os.path.isfile(b) and os.path.samefile(a, b)


def refuse_inputs(target: PathLike, inputs: Iterable[PathLike | None]) -> None:
    if any(same_file(target, given) for given in inputs if given):
        raise UsageError(f"{target} is an input, and would be overwritten")


def _descriptor(path: Path) -> int | None:
    """The open stream that this path stands for, as `/dev/stdout` does under `>> ci.log`."""
    if found := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]+)", str(path)):
        return int(found[1])
    for number in (1, 2):
        with suppress(OSError):
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def is_stream(target: PathLike) -> bool:
    """Whether writing adds to it and replaces nothing: a pipe, a device or our own output."""
    path = Path(os.path.expanduser(target))
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def write_file(target: PathLike, content: str | bytes) -> Path:
    path = Path(os.path.expanduser(target))
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    with os_errors("write", path):
        if is_stream(path):
            sys.stdout.flush()
            number = _descriptor(path)
            with open(path if number is None else os.dup(number), "wb") as stream:
                stream.write(data)
            return path
        final = Path(os.path.realpath(path))
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(f".detlab-{secrets.token_hex(6)}.tmp")
        try:
            draft.write_bytes(data)
            if os.name == "posix" and final.exists():
                shutil.copymode(final, draft)
            patiently(os.replace, draft, final)
        finally:
            draft.unlink(missing_ok=True)
    return path
