"""An export's folder: its manifest, its integrity, and how it is replaced all at once.

New files are written into a hidden draft folder. Renaming that to `PENDING` is the moment of
commitment: from then on readers look there first, while the files move into place. Writers
take turns.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from detlab.core.errors import DetlabError, InputError, os_errors
from detlab.core.kind import Kind, Peek, registry
from detlab.core.source import PathLike
from detlab.io.files import head_of
from detlab.io.folders import entries
from detlab.io.output import patiently

FORMAT = 2
MANIFEST = "detlab.json"
PENDING = ".detlab-pending"
_DRAFT = ".detlab-draft"
_LOCK = ".detlab-lock"
_MAX_MANIFEST_BYTES = 64 << 20

FileName = Annotated[str, msgspec.Meta(pattern=r"\A(evidence/)?\w+\.(parquet|json)\Z")]


class StoredFile(msgspec.Struct):
    size: int
    sha256: str


class StoredSource(msgspec.Struct):
    name: str
    size: int | None
    sha256: str | None


class Manifest(msgspec.Struct):
    format: int
    detlab_version: str
    kind: str
    result: str
    created: str
    options: dict[str, Any]
    sources: list[StoredSource]
    files: dict[FileName, StoredFile]


def is_export(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    folder = Path(path).expanduser()
    return any(os.path.exists(folder / name) for name in (MANIFEST, PENDING, "evidence/state.json"))


def describe_file(path: Path) -> StoredFile:
    with path.open("rb") as stream:
        return StoredFile(path.stat().st_size, hashlib.file_digest(stream, "sha256").hexdigest())


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


class Export:
    """An export opened for reading."""

    def __init__(self, folder: PathLike, *, committed_only: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self._pending = not committed_only and (self.folder / PENDING).is_dir()
        path = self.path(MANIFEST)
        if not path.is_file():
            state = "a partial export" if is_export(folder) else "not a detlab export"
            raise InputError(f"{self.folder} is {state}: it has no {MANIFEST}")
        with os_errors("read", path), path.open("rb") as stream:
            text = stream.read(_MAX_MANIFEST_BYTES)
        try:
            body = json.loads(text)
            if body["format"] > FORMAT:
                raise InputError(
                    f"{self.folder} is in export format {body['format']}, and this detlab reads "
                    f"up to format {FORMAT}: upgrade detlab"
                )
            if body.pop("checksum") != _checksum(body):
                raise ValueError
            self.manifest = msgspec.convert(body, Manifest)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self.damaged(MANIFEST, "is not as detlab wrote it") from None

    @property
    def kind(self) -> Kind:
        if (name := self.manifest.kind) not in registry():
            raise InputError(f"{self.folder} holds a comparison of kind {name!r}: upgrade detlab")
        return registry()[name]

    def refuse_newer_inputs(self) -> None:
        """A folder of logs may hold their export too, whose verdict says nothing of later logs."""
        known = [
            StoredFile(source.size or 0, source.sha256 or "") for source in self.manifest.sources
        ]
        for path in filter(Path.is_file, entries(self.folder)):
            if path.name == MANIFEST or path.name in self.manifest.files:
                continue
            seen = Peek(self.folder.name, entries=[path.name]), Peek(path.name, head_of(path))
            if all(map(self.kind.detect, seen)) and describe_file(path) not in known:
                raise InputError(
                    f"{self.folder} holds an export and also {path.name}, which the export does "
                    "not cover as it is now: name the files to compare, or move the export away"
                )

    def path(self, name: str) -> Path:
        moving = self.folder / PENDING / name
        return moving if self._pending and moving.exists() else self.folder / name

    def damaged(self, name: str, why: str) -> InputError:
        return InputError(f"the export {self.folder} is damaged: {name} {why}")

    def intact(self, name: str) -> bool:
        with os_errors("read", self.path(name)):
            return describe_file(self.path(name)) == self.manifest.files.get(name)

    def checked(self, name: str) -> Path:
        if not self.path(name).is_file():
            raise self.damaged(name, "is missing")
        if not self.intact(name):
            raise self.damaged(name, "is not as detlab wrote it")
        return self.path(name)


@contextmanager
def drafting(target: PathLike, names: list[str]) -> Iterator[Path]:
    """Gives a folder to write `names` into. Call `commit` before leaving."""
    folder = Path(target).expanduser()
    with os_errors("write", folder), _alone_in(folder):
        _finish_pending(folder)
        _refuse_foreign(folder, names)
        for abandoned in folder.glob(f"{_DRAFT}*"):
            patiently(shutil.rmtree, abandoned)
        # Not mkdtemp: on Windows, files that were made in its folder stay private to their owner.
        draft = folder / _DRAFT
        try:
            (draft / "evidence").mkdir(parents=True)
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Wait for any other writer. A folder that this made is removed if it stays empty."""
    from filelock import FileLock

    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / _LOCK):
            try:
                yield
            finally:
                # A waiter sees that its file was removed, and locks a new one.
                with suppress(OSError):
                    (folder / _LOCK).unlink()
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()


def seal(path: Path) -> StoredFile:
    """Put a finished file of the draft on the disk, and describe it for the manifest."""
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())
    return describe_file(path)


def commit(draft: Path, manifest: Manifest) -> None:
    body = json.loads(json.dumps(msgspec.to_builtins(manifest)))
    (draft / MANIFEST).write_text(json.dumps(body | {"checksum": _checksum(body)}, indent=1))
    seal(draft / MANIFEST)
    patiently(os.rename, draft, draft.parent / PENDING)
    _finish_pending(draft.parent)


def _refuse_foreign(folder: Path, names: list[str]) -> None:
    old = Export(folder) if os.path.lexists(folder / MANIFEST) else None
    for name in names:
        if os.path.lexists(folder / name) and not (old and old.intact(name)):
            raise DetlabError(
                f"{folder / name} is in the way, and is not a file as detlab wrote it; "
                "move it, or export to another folder"
            )


def _finish_pending(folder: Path) -> None:
    pending = folder / PENDING
    if (pending / MANIFEST).exists():
        names = list(Export(folder).manifest.files)
        if (folder / MANIFEST).exists():
            old = Export(folder, committed_only=True)
            for name in old.manifest.files.keys() - set(names):
                if old.path(name).is_file() and old.intact(name):
                    patiently(os.unlink, old.path(name))
        (folder / "evidence").mkdir(exist_ok=True)
        for name in (*names, MANIFEST):
            if (pending / name).exists():
                patiently(os.replace, pending / name, folder / name)
    if pending.exists():
        patiently(shutil.rmtree, pending)
