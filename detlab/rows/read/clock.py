"""The tick of a run: which field holds it, and its values as integers that keep their order."""

import re
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from detlab.core.arrays import Array, joined, labels, numbers
from detlab.rows.columns import as_text, matching, values_of

NO_TICK = np.iinfo(np.int64).min
"""It sorts first, as the lines above the first tick do."""

Spelling = Literal["int", "real", "hex", "time"]
Trend = Literal["rising", "falling", "restarting", "wavering", "random"]
SPELLINGS: dict[Spelling, str] = {
    "int": r"-?[0-9]{1,18}|[1-8][0-9]{18}",
    "real": r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?",
    "hex": r"(?:0[xX])?0*[0-9a-fA-F]{1,15}",
    "time": r"[0-9]+[-:][-0-9:.T ]+Z?",
}
_TIME_DIGITS = 18


def bare(texts: pa.Array) -> pa.Array:
    """Without JSON's quotes, a unit of seconds, or a fraction of nothing."""
    return pc.replace_substring_regex(pc.ascii_trim(as_text(texts), '"s'), r"^(-?\d+)\.0+$", r"\1")


def _ordered(bits: Array) -> Array:
    """Turns a float's bits into an integer that sorts like the float, and back."""
    found: Array = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    return found


class Clock(Struct, frozen=True):
    field: str | None
    """None where the tick is the number in a file's name."""
    spelling: Spelling = "int"
    head: str | None = None
    """If set, the field is the tick only in the lines that start with this word."""
    example: str = ""
    """A time as the input spells it."""
    trend: Trend = "rising"
    """A tick restarts in a table sorted by entity, and wavers where a game rolls back."""

    def parse(self, texts: pa.Array) -> Array:
        """`NO_TICK` for a text that is none."""
        found = np.full(len(texts), NO_TICK)
        if self.spelling == "int" and len(texts) and not texts.null_count:
            plain = texts.view(pa.large_string())
            if values_of(pc.ascii_is_decimal(plain)).all() and _longest(plain) <= _TIME_DIGITS:
                return values_of(plain.cast(pa.int64()))
        valid = matching(texts := bare(texts), SPELLINGS[self.spelling])
        texts = texts.filter(numbers(valid))
        if self.spelling == "real":
            found[valid] = _ordered((values_of(texts.cast(pa.float64())) + 0.0).view(np.int64))
            return found
        if self.spelling == "hex":
            texts = joined("0x", pc.replace_substring_regex(texts, "^(?:0[xX])?0*(.)", r"\1"))
        elif self.spelling == "time":
            digits = pc.ascii_rpad(pc.replace_substring_regex(texts, r"\D", ""), _TIME_DIGITS, "0")
            texts = pc.utf8_slice_codeunits(digits, 0, _TIME_DIGITS)
        found[valid] = values_of(texts.cast(pa.int64()))
        return found

    def column(self, ticks: Array) -> pa.Array:
        """Ticks as users see them."""
        valid = ticks != NO_TICK
        if self.spelling == "time":
            distinct, codes = np.unique(ticks, return_inverse=True)
            return labels(list(map(self._time, distinct.tolist())), codes, valid)
        return numbers(_ordered(ticks).view(float) if self.spelling == "real" else ticks, valid)

    def shown(self, tick: int) -> Any:
        return self.column(np.array([tick], np.int64))[0].as_py()

    def _time(self, tick: int) -> str:
        digits = iter(f"{tick:0{_TIME_DIGITS}}")
        return re.sub("[0-9]", lambda _: next(digits, "0"), self.example)


def _longest(texts: pa.Array) -> int:
    return int(values_of(pc.binary_length(texts)).max())
