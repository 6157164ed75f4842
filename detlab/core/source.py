"""Where an input came from: its name, size and digest."""

import hashlib
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detlab.core.errors import InputError, UsageError, os_errors
from detlab.core.text import distinct, storable

PathLike = str | os.PathLike[str]

_EAGER_DIGEST_BYTES = 8 << 20


@dataclass
class Source:
    name: str
    size: int | None = None
    sha256: str | None = None
    path: Path | None = None
    modified: int = 0

    @classmethod
    def of(cls, path: PathLike, name: str | None = None) -> "Source":
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"expected the path of a file, not {type(path).__name__}")
        file = Path(os.path.expanduser(path))
        with os_errors("read", file):
            status = file.stat()
        if file.is_dir():
            raise InputError(f"{file} is a folder, not a file")
        name = storable(name or file.name)
        # Resolved, because to a worker /dev/stdin is another file.
        place = file.resolve() if file.is_file() else file.absolute()
        source = cls(name, status.st_size, None, place, status.st_mtime_ns)
        if status.st_size <= _EAGER_DIGEST_BYTES:
            source.describe()
        return source

    def changed(self) -> bool:
        if self.path is None or not self.path.is_file():
            return False
        status = self.path.stat()
        return (status.st_size, status.st_mtime_ns) != (self.size, self.modified)

    def describe(self) -> dict[str, Any]:
        """Name, size and digest. A large file is digested only now, if it is still the same."""
        if self.sha256 is None and self.path and self.path.is_file() and not self.changed():
            with os_errors("read", self.name), self.path.open("rb") as stream:
                self.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        return {"name": self.name, "size": self.size, "sha256": self.sha256}


def sources_at(paths: Sequence[PathLike]) -> list[Source]:
    """Each is named by its file, with as many folders as it takes to tell them apart."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]
    for depth in itertools.count(1):
        names = ["/".join(part[-depth:]) for part in parts]
        if len(set(names)) >= len(set(parts)):
            break
    return list(map(Source.of, paths, distinct(names)))
