"""Writes a comparison as Parquet, and loads it again."""

import itertools
import json
import pkgutil
from collections.abc import Iterable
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
    StoredSource,
    commit,
    describe_file,
    drafting,
)

_STATE = "evidence/state.json"
_REPEATED_COLUMNS = {"log", "hook", "path", "field", "why", "type", "mode", "state", "kind"}

Result = TypeVar("Result", bound=Comparison)


def _write_parquet(path: Path, pieces: Iterable[pa.Table]) -> None:
    remaining = iter(pieces)
    first = next(remaining)
    # Dictionaries pay for repeated names and waste time on everything else.
    repeated = [
        field.name
        for field in first.schema
        if pa.types.is_dictionary(field.type) or field.name in _REPEATED_COLUMNS
    ]
    options = {"compression": "zstd", "use_dictionary": repeated, "store_schema": False}
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for piece in itertools.chain([first], remaining):
            writer.write_table(piece)


def export(comparison: Comparison, target: PathLike, *, public: bool = True) -> Path:
    """Without `public`, only what `load` needs is written."""
    stored = comparison.stored()
    tables = {f"{name}.parquet": name for name in comparison.table_names() if public}
    evidence = {f"evidence/{name}.parquet": found for name, found in stored.tables.items()}
    names = [*tables, *evidence, _STATE]
    with drafting(target, names) as draft:
        for file, name in tables.items():
            _write_parquet(draft / file, comparison.table_pieces(name))
        for file, found in evidence.items():
            _write_parquet(draft / file, [found])
        (draft / _STATE).write_text(json.dumps(stored.state))
        manifest = Manifest(
            FORMAT,
            __version__,
            comparison.kind,
            comparison.result,
            datetime.now(UTC).isoformat(timespec="microseconds"),
            comparison.settings,
            [StoredSource(**source.describe()) for source in comparison.sources],
            {name: describe_file(draft / name) for name in names},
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
    paths = {name: found.checked(name) for name in (_STATE, *manifest.files)}
    sources = [Source(s.name, s.size, s.sha256) for s in manifest.sources]
    try:
        tables = {
            path.stem: read_parquet(path)
            for name, path in paths.items()
            if name.startswith("evidence/") and name != _STATE
        }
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
