"""Writes a comparison as Parquet, and loads it again."""

import itertools
import json
import pkgutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from detlab._version import __version__
from detlab.core.comparison import Comparison, Stored
from detlab.core.errors import InputError
from detlab.core.source import PathLike, Source
from detlab.store.folder import (
    FORMAT,
    Export,
    Manifest,
    StoredFile,
    StoredSource,
    commit,
    drafting,
    seal,
)

_STATE = "evidence/state.json"
_THREADS = 2
"""For digests and for the evidence. The calling thread builds the public tables meanwhile."""
_REPEATED_COLUMNS = {"log", "hook", "path", "field", "why", "type", "mode", "state", "kind"}
_ORDERED_COLUMNS = {"call_id", "tick"}
"""Statistics let a query skip parts of these. On other columns they only slow the writing."""

Result = TypeVar("Result", bound=Comparison)


def _write_parquet(path: Path, pieces: Iterable[pa.Table]) -> Path:
    remaining = iter(pieces)
    first = next(remaining)
    # Dictionaries pay for repeated names and waste time on everything else.
    repeated = [
        field.name
        for field in first.schema
        if pa.types.is_dictionary(field.type) or field.name in _REPEATED_COLUMNS
    ]
    packed = "zstd" in first.column_names  # each row is a large piece of compressed text
    options = {
        "compression": "none" if packed else "zstd",
        "use_dictionary": repeated,
        "store_schema": False,
        "write_batch_size": 64 if packed else 1 << 16,
        "write_statistics": [name for name in first.column_names if name in _ORDERED_COLUMNS],
    }
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for piece in itertools.chain([first], remaining):
            writer.write_table(piece)
    return path


def _write_and_seal(path: Path, table: pa.Table) -> StoredFile:
    return seal(_write_parquet(path, [table]))


def export(comparison: Comparison, target: PathLike, *, public: bool = True) -> Path:
    """Without `public`, only what `load` needs is written."""
    with ExitStack() as stack:
        aside = stack.enter_context(ThreadPoolExecutor(_THREADS))
        sources = [aside.submit(source.describe) for source in comparison.sources]
        stored = comparison.stored()
        tables = {f"{name}.parquet": name for name in comparison.table_names() if public}
        evidence = {f"evidence/{name}.parquet": found for name, found in stored.tables.items()}
        draft = stack.enter_context(drafting(target, [*tables, *evidence, _STATE]))
        stack.callback(aside.shutdown, cancel_futures=True)  # before the draft is removed
        files = {
            file: aside.submit(_write_and_seal, draft / file, table)
            for file, table in evidence.items()
        }
        for file, name in tables.items():
            written = _write_parquet(draft / file, comparison.table_pieces(name))
            files[file] = aside.submit(seal, written)
        (draft / _STATE).write_text(json.dumps(stored.state))
        files[_STATE] = aside.submit(seal, draft / _STATE)
        manifest = Manifest(
            FORMAT,
            __version__,
            comparison.kind,
            comparison.result,
            datetime.now(UTC).isoformat(timespec="microseconds"),
            comparison.settings,
            [StoredSource(**source.result()) for source in sources],
            {name: sealed.result() for name, sealed in files.items()},
        )
        commit(draft, manifest)
    return draft.parent


def read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    """With strings as `large_string`, as detlab builds them."""
    with pq.ParquetFile(path, binary_type=pa.large_binary(), list_type=pa.LargeListType) as file:
        return file.read(columns, use_threads=columns is None)


def load(folder: PathLike) -> Comparison:
    """The comparison that was exported to `folder`. Its source files are not needed.

    >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("run")
    >>> dl.load("run").result
    'DIVERGED'
    """
    found = Export(folder)
    manifest = found.manifest
    kind: type[Comparison] = pkgutil.resolve_name(found.kind.result)
    names = list(dict.fromkeys([_STATE, *manifest.files]))
    evidence = [name for name in names[1:] if name.startswith("evidence/")]
    with ThreadPoolExecutor(_THREADS) as threads:
        paths = dict(zip(names, threads.map(found.checked, names), strict=True))
    sources = [Source(s.name, s.size, s.sha256) for s in manifest.sources]
    try:
        with ThreadPoolExecutor(_THREADS) as threads:
            reading = {paths[n].stem: threads.submit(read_parquet, paths[n]) for n in evidence}
        tables = {name: table.result() for name, table in reading.items()}
        stored = Stored(json.loads(paths[_STATE].read_bytes()), tables)
        for version in range(manifest.format, FORMAT):
            if migrate := kind.migrations.get(version):
                stored = migrate(stored)
        comparison = kind.restore(stored, sources)
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise found.damaged("evidence", f"cannot be read ({error})") from None
    comparison.exported_to = found.folder.absolute()
    return comparison


def load_as(folder: PathLike, kind: type[Result]) -> Result:
    comparison = load(folder)
    if not isinstance(comparison, kind):
        raise InputError(f"{folder} is an export of {comparison.kind}, not of {kind.kind}")
    return comparison
