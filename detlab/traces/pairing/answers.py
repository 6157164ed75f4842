"""The IMPL records for one chunk of a golden log."""

from collections.abc import Sequence

from detlab.judge.pairing import ALONE
from detlab.traces.format.decode import LineReader
from detlab.traces.format.schema import Answer

_COMPARE_RECORD = (
    "mode: a compare record is no answer, since its ret and side are the original's; "
    "judge that log by itself, with detlab trace LOG"
)


class Answers:
    """Decodes only as far as is asked, so that an answer is used while it is in the cache."""

    def __init__(self, reader: LineReader[Answer], partners: Sequence[int]) -> None:
        """`partners` gives each line of calls its line in `reader`, or `ALONE`."""
        self.reader, self.partners = reader, partners
        self.unused: dict[int, Answer] = {}
        """By line, the valid answers that have been read and that no call has taken."""
        self._records, self._next_line = reader.records(), 0

    def take(self, call_line: int, call_id: int) -> Answer | None:
        """None where the call's partner is no valid answer with its id."""
        if (wanted := self.partners[call_line]) == ALONE:
            return None
        self.read_through(wanted)
        fits = wanted in self.unused and self.unused[wanted].call_id == call_id
        return self.unused.pop(wanted) if fits else None

    def read_through(self, last_line: int) -> None:
        while self._next_line <= last_line and (found := next(self._records, None)):
            line, answer = found
            self._next_line = line + 1
            if answer.mode == "compare":
                self.reader.refuse(line, _COMPARE_RECORD)
            else:
                self.unused[line] = answer
