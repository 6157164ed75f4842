"""The IMPL records for one chunk of a golden log."""

from detlab.traces.format.decode import REPEATED_ID, LineReader
from detlab.traces.format.schema import Answer

_COMPARE_RECORD = "mode: in a compare record, the outputs replayed here are the original's own"


class Answers:
    """Decodes only as far as is asked, so that an answer is used while it is in the cache."""

    def __init__(self, reader: LineReader[Answer]) -> None:
        self.reader = reader
        self.lines: dict[int, int] = {}
        """The line of each `call_id`'s first valid answer."""
        self._records = self.reader.records()
        self._waiting: dict[int, Answer] = {}

    def take(self, call_id: int | None) -> Answer | None:
        """With None, it validates all that is left."""
        if call_id is not None and call_id in self.lines:
            return self._waiting.pop(call_id, None)
        for line, answer in self._records:
            if answer.mode == "compare":
                self.reader.warn(line, _COMPARE_RECORD)
            if self.lines.setdefault(answer.call_id, line) != line:
                self.reader.refuse(line, REPEATED_ID)
            elif answer.call_id == call_id:
                return answer
            else:
                self._waiting[answer.call_id] = answer
        return None
