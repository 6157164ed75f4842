"""Event logs, snapshots, corpora and bisections, as the registry knows them."""

import re

from detlab.core.kind import Kind, Option, Peek

_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]"]|\[[-\d.,\s]*\]\s*\Z)')
_EVENT = re.compile(rb'\s*\[?\s*\{\s*"(sequence|tick|kind|machine|actor|data)"')


def _has(peek: Peek, key: bytes) -> bool:
    return bool(re.search(rb'"%b"\s*:' % key, peek.head))


def _is_json(peek: Peek) -> bool:
    return bool(_JSON.match(peek.head))


def _is_corpus(peek: Peek) -> bool:
    if peek.entries is not None:
        return any(".json" in name.lower() for name in peek.entries)
    return _is_json(peek) and (_has(peek, b"corpus_version") or _has(peek, b"step_state_hashes"))


def _is_event_log(peek: Peek) -> bool:
    return bool(_EVENT.match(peek.head)) and _has(peek, b"sequence") and _has(peek, b"kind")


EVENTS = Kind(
    "events",
    result="detlab.checkpoints.events:EventComparison",
    compare="detlab:compare_events",
    help="Align two event logs by content.",
    options=[
        Option("--ignore", "FIELD", "Leave out a field, such as tick or data.pid.", multiple=True),
        Option("--chain", "SHA256", "The pinned chain hash that both logs must have."),
    ],
    detect=_is_event_log,
    plot="detlab.views.plots.checkpoints:draw_events",
)
SNAPSHOTS = Kind(
    "snapshots",
    result="detlab.checkpoints.snapshots:SnapshotComparison",
    compare="detlab:compare_snapshots",
    help="Compare two JSON snapshots.",
    detect=_is_json,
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
)
