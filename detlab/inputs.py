"""Tells what kind of comparison some inputs call for, from their content."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from detlab.core.errors import UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.io.files import CutOffError, chunk_bytes, chunks
from detlab.store.folder import Export, is_export

_HEAD_BYTES = 1 << 16
_SAME_COMMAND = {"scenarios": "hashes"}


def _has(text: bytes, *keys: bytes) -> bool:
    return all(re.search(rb'"%b"\s*:' % key, text) for key in keys)


def kind_of(path: PathLike) -> str:
    """The name of a comparing command, or `impl` for the IMPL file of a replay."""
    if is_export(path):
        kind = Export(path).manifest.kind
        return _SAME_COMMAND.get(kind, kind)
    if (folder := Path(path).expanduser()).is_dir():
        with os_errors("read", folder):
            names = [child.name.lower() for child in folder.iterdir()]
        logs = any(".jsonl" in name or ".ndjson" in name for name in names)
        return "corpus" if not logs and any(".json" in name for name in names) else "trace"
    if folder.exists() and not folder.is_file():
        raise UsageError(f"{path} is a pipe or device, which cannot be read twice: save it first")
    head = b""
    with (
        closing(chunks(Source.of(path), _HEAD_BYTES, max_line=1 << 31)) as pieces,
        suppress(CutOffError),
    ):
        head = chunk_bytes(next(pieces, b""))
    return kind_of_text(head)


def kind_of_text(head: bytes) -> str:
    head = head.lstrip()
    if not re.match(rb'\{\s*["}]|\[\s*[\[{\]"]|\[[-\d.,\s]*\]\s*\Z', head):
        # A log may open with a banner, or with the rest of a line if it was rotated.
        record = re.search(rb'^\{.*"call_id".*', head[:_HEAD_BYTES], re.MULTILINE)
        return "trace" if record and _has(record[0], b"mode", b"args") else "hashes"
    if _has(head, b"corpus_version") or _has(head, b"step_state_hashes"):
        return "corpus"
    first = head[: _HEAD_BYTES * 64].partition(b"\n")[0]
    if _has(first, b"call_id", b"side"):
        return "trace" if _has(first, b"mode", b"args") else "impl"
    if re.match(rb'\{\s*"meta"\s*:', first) and _has(first, b"format"):
        return "trace"
    event = re.match(rb'\[?\s*\{\s*"(sequence|tick|kind|machine|actor|data)"', head)
    return "events" if event and _has(head, b"sequence", b"kind") else "snapshots"


def common_kind(paths: Sequence[PathLike]) -> tuple[str, bool]:
    """The command for these inputs, and whether they are a golden log and its IMPL file."""
    kinds = [kind_of(path) for path in paths]
    if kinds == ["trace", "impl"]:
        return "trace", True
    if len(set(kinds)) > 1 or "impl" in kinds:
        found = "; ".join(
            f"{Path(p).name} looks like {k}" for p, k in zip(paths, kinds, strict=True)
        )
        raise UsageError(f"these inputs do not make one comparison: {found}")
    return kinds[0], False
