"""A form is what lines share: their fixed words, and a name for each place that holds a value."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array
from detlab.core.text import storable
from detlab.judge.paths import Key, Path
from detlab.rows.read.layout import Layout

TIMESTAMP, INDENTATION, PUNCTUATION, SIDE = "timestamp", "indentation", "punctuation", "side"
LAYOUT = "layout"
WHOLE_ROW = 0
"""The field of a row that has no partner. Its path is empty."""
_MARKS = ("\0", "\1")
_TOKEN = re.compile(r"[\0\1]|(?:[\w.+\-\x80-\U0010ffff]|::)+|\s+|.", re.ASCII | re.DOTALL)
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|(?<![\w\0])'[^']*'""")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# As `split.py` marks them, \1 is a time of day, and \n a date or a stopwatch.
_STAMP = re.compile(
    "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +)?"
    f"(?:{_MONTH} +\0,? +(?:\0 +)?|\0 {_MONTH} \0 +|\0/\0/\0,? +)?"
    "(?:\n +\1|[\n\1])(?:[,:]\0)?(?: [AP]M\\b)?"
)
_LEVEL = re.compile("trace|debug|info|notice|warn|warning|error|critical|fatal", re.IGNORECASE)
_UNITS = frozenset(["ms", "us", "ns", "s", "sec", "secs", "seconds", "msec", "fps"])
_LINKS = frozenset(["of", "is", "was", "in", "at"])
"""In `checksum is 7` the label is the word before, and in `CRC of frame 3 is 7` the first."""
_NO_LABEL = re.compile(r"[-+]?(?:nan|inf|infinity|true|false|null|none)|[-+.:]+", re.IGNORECASE)


class Fields:
    """The fields of both inputs, numbered as they are met."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        self.paths = list(paths) or [Path()]
        self.names = list(map(str, self.paths))
        self._codes, self._lock = {name: code for code, name in enumerate(self.names)}, Lock()
        self._met: dict[Path, int] = {}

    def code(self, path: Path) -> int:
        if (code := self._met.get(path)) is not None:
            return code
        with self._lock:
            if (name := str(path)) not in self._codes:
                self._codes[name] = len(self.paths)
                self.paths.append(path)
                self.names.append(name)
            self._met[path] = self._codes[name]
        return self._met[path]

    def codes_of(self, columns: Sequence[str]) -> list[int]:
        return [self.code(Path([name])) for name in columns]

    def named(self, name: str) -> int:
        """The code of a field that has been met."""
        return self._codes[name]


class Token(NamedTuple):
    field: int
    fixed: str | None
    """Its text, or None where the line has a value."""


@dataclass(eq=False)
class Form:
    tokens: Sequence[Token]
    style: str
    """`cells` and `json` are compared name by name, and `text` word by word."""
    indent: str = ""
    telling: Sequence[str] = ()
    """The fixed words that tell one sort of line from another."""

    @cached_property
    def slots(self) -> Array:
        """The field of each value."""
        return np.array([token.field for token in self.tokens if token.fixed is None], np.int32)

    @cached_property
    def words(self) -> list[str]:
        return [token.fixed or "\0" for token in self.tokens]

    @cached_property
    def identity(self) -> int:
        """The same for lines that may well be one row."""
        return _digest(self.telling) if self.style == "text" else 0

    @cached_property
    def shape(self) -> int:
        """The same for lines that are at least of one sort."""
        return _digest([self.head, str(len(self.telling))]) if self.style == "text" else 0

    @cached_property
    def head(self) -> str:
        """Its first fixed word."""
        return next((word for word in self.telling if word[0].isalpha()), "")


def _digest(words: Sequence[str]) -> int:
    return zlib.crc32(" ".join(words).encode("utf-8", "replace")) + 1


def cells_form(names: Sequence[str], fields: Fields) -> Form:
    return Form([Token(fields.code(Path([name])), None) for name in names], "cells")


class _Members(list[tuple[str, Any]]):
    """An object's members, repeated keys included."""


def json_form(skeleton: str, fields: Fields, plain_keys: bool) -> Form | None:
    """None if the line is no JSON object or array."""
    try:
        value = json.loads(skeleton.replace("\0", " 0 "), object_pairs_hook=_Members)
        leaves = list(_leaves(value, Path(), plain_keys)) if isinstance(value, list) else []
    except (ValueError, RecursionError):
        return None
    tokens = [Token(fields.code(path), fixed) for path, fixed in leaves]
    whole = sum(token.fixed is None for token in tokens) == skeleton.count("\0")
    return Form(tokens, "json") if tokens and whole else None


def _leaves(value: Any, path: Path, plain: bool = False) -> Iterator[tuple[Path, str | None]]:
    if not isinstance(value, list):
        yield path, None
    elif not value:
        yield path or Path(["row"]), "{}" if isinstance(value, _Members) else "[]"
    elif isinstance(value, _Members):
        seen = Counter[str]()
        for key, member in value:
            seen[key] += 1
            name = storable(key if seen[key] == 1 else f"{key} ({seen[key]})")
            yield from _leaves(member, path.child(name if plain else Key(name)))
    else:
        for index, member in enumerate(value):
            yield from _leaves(member, path.child(index))


def text_form(skeleton: str, fields: Fields, layout: Layout) -> Form:
    """Padding between words is left out, but not inside quotes."""
    skeleton = skeleton.removesuffix("\n").rstrip(" \t\r")
    stamps = _covering(_STAMP, body := skeleton.lstrip(" \t"))
    body = body.replace("\n", "\1")
    quoted: Container[int] = _covering(_QUOTED, body)
    if body.count('"') % 2:
        quoted = range(len(body))  # the quoted text goes on above or below this line
    found = [
        match
        for match in _TOKEN.finditer(body)
        if match[0].strip(" \t\r\f\v") or match.start() in quoted
    ]
    words = [match[0] for match in found]
    labels = _labels(words, [stamps.get(match.start()) for match in found])
    if set(words) <= set("\0,;|"):
        for heading in (iter(own) for own in layout.headings if len(own) == words.count("\0")):
            labels = [next(heading) if word == "\0" else PUNCTUATION for word in words]
    labels = [
        SIDE if w in layout.side_words else name for w, name in zip(words, labels, strict=True)
    ]
    totals = Counter(name for name, word in zip(labels, words, strict=True) if word in _MARKS)
    places = {name: count() for name, n in totals.items() if n > 1 and not is_stamp(name)}
    tokens = []
    for match, name in zip(found, labels, strict=True):
        if (word := match[0]) in _MARKS:
            path = Path([name, next(places[name])] if name in places else [name])
            tokens.append(Token(fields.code(path), None))
        else:
            # `body640` is not `body 640`.
            glued = body[match.end() : match.end() + 1] == "\0" and word[0].isalpha()
            tokens.append(Token(fields.code(Path([storable(name)])), word + "#" * glued))
    if indent := skeleton[: len(skeleton) - len(body)]:
        fields.code(Path([INDENTATION]))  # so that it can be ignored
    telling = [
        w for w in words if w not in layout.side_words and (len(w) > 1 or w.isalpha() or w in "<>")
    ]
    return Form(tokens, "text", indent, telling)


def is_stamp(name: str) -> bool:
    """Whether a text log's field is a date or a time."""
    return name.endswith(TIMESTAMP)


def _stamp_name(stamp: str, label: str, position: int, taken: Sequence[str]) -> str:
    """Only the log's own time is `timestamp`, so that ignoring it hides no other, as of a lap."""
    unlabelled = TIMESTAMP if "\1" in stamp else f"short {TIMESTAMP}"
    name = f"{storable(label)} {TIMESTAMP}" if label else unlabelled
    return f"word{position} {TIMESTAMP}" if name in taken else name


def _covering(regex: re.Pattern[str], text: str) -> dict[int, re.Match[str]]:
    return {place: match for match in regex.finditer(text) for place in range(*match.span())}


def _labels(words: Sequence[str], stamps: Sequence[re.Match[str] | None]) -> list[str]:
    """A value is named by the fixed word before it, and a fixed word by a label right before it."""
    names: list[str] = []
    label, values, position = "", 0, 0
    last_stamp, stamp_name = None, ""
    bare = [*(word for word in words if word not in "\"'" and word.strip()), "", ""]
    at = -1
    for word, stamp in zip(words, stamps, strict=True):
        if word in "\"'" or not word.strip():
            names.append(PUNCTUATION)
            continue
        at += 1
        assigned = at > 1 and bare[at - 1] in ("=", ":") and bare[at - 2] == label != ""
        is_value = word in _MARKS or bool(_NO_LABEL.fullmatch(word) and word[-1].isalpha())
        if not (is_value or _is_label(word)):
            names.append(PUNCTUATION)
            continue
        position += 1
        if stamp:
            if stamp is not last_stamp:
                owner = "" if _LEVEL.fullmatch(label) else label or f"word{position}" * (values > 0)
                last_stamp, stamp_name = stamp, _stamp_name(stamp[0], owner, position, names)
            names.append(label if assigned else stamp_name)
            label = ""
        elif is_value:
            after, then = bare[at + 1], bare[at + 2]
            # As in `8 entries` or `took 3 ms`.
            follows = _is_label(after) and then not in ("=", ":", "(", *_MARKS)
            if after in _UNITS and follows:
                names.append(storable(f"{label} {after}".lstrip()))
            else:
                name = after if follows and (values or not label) else label
                names.append(storable(name) or f"word{position}")
            values += 1
        else:
            is_setting = assigned and bare[at + 1] not in ("=", ":", *_MARKS)
            names.append(label if is_setting else f"word{position}")
            if assigned and bare[at + 1] == "(":
                continue  # as in `pos: Vec2(1, 2)`
            if word not in _LINKS or not label:
                label, values = word.rstrip(".") or word, 0
            elif values:
                label, values = next(filter(_is_label, bare)), 0
    return names


@lru_cache(maxsize=1 << 12)
def _is_label(word: str) -> bool:
    return any(letter.isalpha() for letter in word) and not _NO_LABEL.fullmatch(word)
