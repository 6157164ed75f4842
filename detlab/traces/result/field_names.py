"""Names the bytes of guards and regions by the fields of a layout."""

from detlab.core.text import listing
from detlab.judge.pairs import Note
from detlab.judge.paths import Path
from detlab.layouts.layout import Layout
from detlab.traces.format.places import region_of
from detlab.traces.result.coverage import span_text

_MOST_FIELDS = 8


def spell(layout: Layout, guard: str, start: int, stop: int) -> str:
    """As `player+0x2b0:4`, with the field's name after it if there is one."""
    field = layout.name_span(guard, start, stop)
    return span_text(guard, start, stop) + (f" ({field})" if field else "")


def describe(layout: Layout, path: Path, note: Note) -> str | None:
    """A diff's detail, by field where it is between inline bytes of a bound region."""
    inline = note.type == "bytes" and note.why in ("hash", "exact") and note.detail
    region = region_of(path) if len(path) == 3 else None
    if not (inline and region and note.orig and note.ours and layout.name_span(region, 0, 0)):
        return note.detail
    fields = layout.changed_fields(region, bytes.fromhex(note.orig), bytes.fromhex(note.ours))
    return listing([f"{name}: {a} against {b}" for name, a, b in fields], _MOST_FIELDS)
