"""Event logs, snapshots, corpora and bisections, as the registry knows them."""

import io
import json
import re
from itertools import islice, pairwise

from detlab.core.kind import IGNORE, TOLERANCE, Kind, Option, Peek

FIELDS = ("sequence", "tick", "kind", "machine", "actor", "data")
"""Of an event, in the order that the chain hash uses."""
JSON_NAME = re.compile(r".*\.json(\.(gz|zst|xz|bz2))?", re.IGNORECASE)

_EVENTS_SEEN = 50
_START = re.compile(rb"\s*[\[{]")


def _is_document(peek: Peek) -> bool:
    """One object or array, or the start of one. The lines of a JSONL file are many."""
    if not _START.match(peek.head):
        return False
    import msgspec

    try:
        msgspec.json.decode(peek.head, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error) or "surrogate" in str(error)
    return True


def _is_corpus(peek: Peek) -> bool:
    if peek.entries is not None:
        return any(map(JSON_NAME.fullmatch, peek.entries))
    has_key = re.search(rb'"(corpus_version|step_state_hashes)"\s*:', peek.head)
    return bool(has_key) and _is_document(peek)


def _is_event_log(peek: Peek) -> bool:
    """`sequence` is not compared, so a table in which it is no position must not pass for one."""
    try:
        if (text := peek.head.lstrip()).startswith(b"["):
            first = text[1 : 1 << 20].decode(errors="replace").lstrip()
            events = [json.JSONDecoder().raw_decode(first)[0]]
        else:
            lines = islice(filter(bytes.strip, io.BytesIO(text)), _EVENTS_SEEN)
            events = list(map(json.loads, lines))
        shaped = all(
            e.keys() >= set(FIELDS[:3]) and ("data" in e or e.keys() <= set(FIELDS)) for e in events
        )
        rising = all(a["sequence"] < b["sequence"] for a, b in pairwise(events))
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return False
    return bool(events) and shaped and rising


EVENTS = Kind(
    "events",
    result="detlab.checkpoints.events:EventComparison",
    compare="detlab:compare_events",
    help="Align two event logs by content.",
    options=[
        IGNORE,
        Option("--chain", "SHA256", "The pinned chain hash that both logs must have."),
    ],
    detect=_is_event_log,
    plot="detlab.views.plots.checkpoints:draw_events",
    explorer="detlab.views.explorers.rows:RowsExplorer",
)
SNAPSHOTS = Kind(
    "snapshots",
    result="detlab.checkpoints.snapshots:SnapshotComparison",
    compare="detlab:compare_snapshots",
    help="Compare two JSON snapshots.",
    options=[
        IGNORE,
        Option("--unordered", "PATH", "An array whose order does not count.", multiple=True),
        *TOLERANCE,
    ],
    detect=_is_document,
    plot="detlab.views.plots.checkpoints:draw_snapshots",
)
CORPUS = Kind(
    "corpus",
    result="detlab.checkpoints.corpus:CorpusComparison",
    compare="detlab:compare_corpus",
    help="Compare two goldens, or two folders of them.",
    detect=_is_corpus,
    plot="detlab.views.plots.checkpoints:draw_corpus",
)
BISECTION = Kind(
    "bisection",
    result="detlab.checkpoints.bisection:Bisection",
    plot="detlab.views.plots.checkpoints:draw_bisection",
    explorer="detlab.views.explorers.tables:BisectionExplorer",
)
