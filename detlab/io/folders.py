"""Lists folders so that nothing in them is passed over in silence."""

import os
from collections.abc import Iterator
from pathlib import Path

from detlab.core.errors import InputError, os_errors
from detlab.core.source import PathLike


def entries(folder: PathLike) -> list[Path]:
    """The files and folders in one folder, sorted. A link that leads nowhere is an error.

    Names that start with a dot are left out: editors keep their locks there, as broken links.
    """
    with os_errors("read", folder):
        found = sorted(p for p in Path(folder).expanduser().iterdir() if not p.name.startswith("."))
    for path in found:
        if not os.path.exists(path):
            why = "is a link that cannot be followed" if os.path.islink(path) else "cannot be read"
            raise InputError(f"{path} {why}")
    return found


def files_under(folder: PathLike, _above: tuple[str, ...] = ()) -> Iterator[Path]:
    """The files among the `entries` at every depth, through links to folders too."""
    if (place := os.path.realpath(os.path.expanduser(folder))) in _above:
        raise InputError(f"{folder} is a link to a folder that contains it")
    for path in entries(folder):
        yield from files_under(path, (*_above, place)) if path.is_dir() else [path]
