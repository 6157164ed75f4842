"""What a process remembers from one chunk to the next. It changes only the speed."""

from collections.abc import Callable
from typing import Generic, TypeVar

from detlab.traces.bulk.placeholders import OpenForm, planned

MIN_REPEATS = 16
"""Making a plan costs about as much as scanning this many lines."""
_MAX_FORM_BYTES = 8 << 20
_TELLING_BYTES = 1 << 20
_PAUSE_CHUNKS = 7


P = TypeVar("P")


class PlanCache(Generic[P]):
    def __init__(self) -> None:
        self._forms: dict[bytes, P | int | None] = {}
        """Each one's plan, None if it has none, or how often it was seen if that is too seldom."""
        self._form_bytes = self._pause = 0

    def plan(
        self,
        form: bytes,
        values: Callable[[], bytes],
        repeats: int,
        make: Callable[[OpenForm], P],
        outdated: Callable[[P], bool] = lambda plan: False,
    ) -> P | None:
        if self._form_bytes > _MAX_FORM_BYTES:
            self._forms, self._form_bytes = {}, 0
        self._form_bytes += len(form) * (form not in self._forms)
        known = self._forms.get(form, 0)
        if not isinstance(known, int | None) and outdated(known):
            known = 0
        if isinstance(known, int):
            known += repeats
            if known >= MIN_REPEATS:
                known = planned(form, values(), make)
            self._forms[form] = known
        return None if isinstance(known, int) else known

    def worth_cutting(self, size: int) -> bool:
        if size < _TELLING_BYTES:
            return True
        self._pause -= 1
        return self._pause < 0

    def record(self, size: int, share_in_bulk: float) -> None:
        """Cutting a line costs about a third of scanning it, so it rests after a poor yield."""
        if size >= _TELLING_BYTES and share_in_bulk < 1 / 3:
            self._pause = _PAUSE_CHUNKS
