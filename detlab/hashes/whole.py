"""For `detlab diff`: compares two files as hash streams only if nothing in them is left unread."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from detlab.core.errors import DetlabError
from detlab.core.source import Source, sources_at
from detlab.hashes.comparison import HashComparison
from detlab.hashes.dialect import cells_of, sniff
from detlab.hashes.options import ReadOptions
from detlab.hashes.read import read_files
from detlab.hashes.reader import Reader
from detlab.hashes.stream import Stream
from detlab.io.files import chunk_bytes, chunks

_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 100
_NOT_DECIMAL = re.compile(rb"[a-dfA-DFxX]|^[eE]|[eE]$|[eE].*[eE]")


def compare_whole(a: object, b: object) -> HashComparison | None:
    """None if the inputs are anything but two plain hash streams.

    A tick that only one of them has is a difference.
    """
    paths = [path for path in (a, b) if isinstance(path, str | os.PathLike)]
    # A pipe cannot be read a second time, as rows.
    if len(paths) < 2 or not all(Path(path).expanduser().is_file() for path in paths):
        return None
    options = ReadOptions()
    try:
        sources = sources_at(paths)
        if not (x := _head(sources[0])) or not (y := _head(sources[1])) or not _are_whole([x, y]):
            return None
        if not _are_whole(runs := read_files(sources, options, None)):
            return None
        return HashComparison(runs, options.as_json() | {"allow_gaps": False, "every_tick": True})
    except DetlabError:
        return None


def _head(source: Source) -> Stream | None:
    """The first rows, if every column is read and holds hashes rather than decimal numbers."""
    with closing(chunks(source, _HEAD_BYTES)) as pieces:
        text = chunk_bytes(next(pieces, b""))
    dialect = sniff(text, source.name, None, 10)
    if not dialect or len(dialect.columns) + 1 < dialect.cells:
        return None
    rows = [line for line in text.split(b"\n")[:_HEAD_ROWS] if line != dialect.header]
    columns = set(dialect.columns)
    for row in rows:
        cells = enumerate(cells_of(row, dialect.separator))
        if not (columns := columns - {i for i, cell in cells if _NOT_DECIMAL.search(cell)}):
            return Reader(source, source.name, [text], ReadOptions()).read()
    return None


def _are_whole(runs: Sequence[Stream]) -> bool:
    headers = {frozenset(run.channels) for run in runs if run.headed}
    return len(headers) < 2 and all(
        run.origin
        and run.origin.order is None
        and not (run.origin.has_rules or run.comments_digest or run.skipped or run.cut_off_line)
        for run in runs
    )
