"""A comparison whose tables are all built at once, and so are all that an export needs."""

from collections.abc import Sequence
from typing import Any, Self

import pyarrow as pa

from detlab.core.comparison import Comparison, Stored
from detlab.core.source import Source


class Finished(Comparison):
    def __init__(
        self, sources: Sequence[Source], state: dict[str, Any], built: dict[str, pa.Table]
    ) -> None:
        super().__init__(sources)
        self._state, self._built = state, built

    def stored(self) -> Stored:
        return Stored(self._state, self._built)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        return cls(sources, *stored)
