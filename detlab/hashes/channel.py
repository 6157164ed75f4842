"""One channel's hashes as a matrix, so that they compare as a few integers a row."""

from binascii import hexlify
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, joined, labels, slices

NEGATIVE = 0x80
"""In a matrix of digits, a minus sign is this bit of the last digit."""
ZERO = ord("0")
WORD_DIGITS = 16
_LETTER = 0x40


@dataclass
class Channel:
    words: Array
    """Each hash's bytes, padded on the left. If `signed`, one more word is 1 for a minus sign."""
    signed: bool
    shortest: int
    longest: int
    """The fewest and the most digits that a hash was written with."""
    integers: bool = False
    """Set for a DataFrame's column of integers, whose spelling in a file is unknown."""

    @classmethod
    def from_digits(cls, digits: Array, shortest: int, longest: int) -> "Channel":
        """From rows of hex digits in either case, padded on the left with zeros."""
        if short := -digits.shape[1] % WORD_DIGITS:
            digits = np.pad(digits, ((0, 0), (short, 0)), constant_values=ZERO)
        nibbles = (digits & _LETTER != 0).view(np.uint8)
        nibbles *= 9
        nibbles += digits & 15
        pairs = nibbles.view("<u2")
        pairs *= 0x1001  # brings two nibbles together in the upper byte
        pairs >>= 8
        words = pairs.astype(np.uint8).view(np.uint64)
        if signed := bool(digits.max(initial=0) >= NEGATIVE):
            words = np.hstack([words, digits[:, -1:] >= NEGATIVE])
        return cls(words, signed, shortest, longest)

    @property
    def _room(self) -> int:
        return int(self.words.shape[1]) - self.signed

    def digits(self) -> Array:
        """The hashes as rows of lowercase hex digits, as `from_digits` takes them."""
        text = hexlify(self.words[:, : self._room].tobytes())
        digits = np.frombuffer(text, np.uint8).reshape(-1, self._room * WORD_DIGITS)
        if self.signed:
            digits = digits.copy()
            digits[self.words[:, -1] == 1, -1] |= NEGATIVE
        return digits

    def take(self, rows: Array | slice) -> "Channel":
        return replace(self, words=self.words[rows])

    def like(self, *others: "Channel") -> "Channel":
        """The same hashes, in the layout and widths that suit the others too."""
        every, words = (self, *others), self.words
        signed = any(c.signed for c in every)
        more = max(c._room for c in every) - self._room, signed - self.signed
        words = np.pad(words, ((0, 0), more)) if any(more) else words
        return Channel(words, signed, min(c.shortest for c in every), max(c.longest for c in every))

    def text(self) -> pa.Array:
        """The hashes as hex text, with leading zeros only if all were written equally wide."""
        unsigned = replace(self, words=self.words[:, : self._room], signed=False)
        digits = np.ascontiguousarray(unsigned.digits()[:, -self.longest :])
        offsets = np.arange(len(digits) + 1) * self.longest
        text = slices(digits.reshape(-1), offsets).view(pa.large_string())
        if self.shortest != self.longest:
            text = pc.ascii_lpad(pc.ascii_ltrim(text, "0"), 1, "0")
        return joined(labels(["", "-"], self.words[:, -1]), text) if self.signed else text
