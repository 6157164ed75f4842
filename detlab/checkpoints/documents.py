"""Whole JSON documents: reading them, and their differences as a table."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Raw

from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source, sources_at
from detlab.core.text import BARE_CR, ends_lines_with_cr
from detlab.io.files import read_all
from detlab.judge.json_text import TooDeepError, brief, open_level, parse_json
from detlab.judge.jsondiff import Difference
from detlab.judge.paths import Key, Path

MAX_DOCUMENT_BYTES = 2 << 30
ROOT = "(root)"
TRY_DIFF = "; `detlab diff A B` compares tables and logs of any shape"

_skim = msgspec.json.Decoder(Raw).decode


@dataclass
class Document:
    source: Source
    text: Raw


def refuse_hidden_differences(a: Document, b: Document) -> None:
    """Before two unequal texts pass as equal values: a repeated key may hide their difference."""
    for document in (a, b) if a.text != b.text else ():
        with parsing(document.source):
            parse_json(document.text, unique_keys=True)


def sources_of(*given: Any) -> list[Source]:
    """A source for each path, and a stand-in for each value that is given directly."""
    paths = [item for item in given if isinstance(item, str | os.PathLike)]
    files = iter(sources_at(paths))
    return [
        next(files) if isinstance(item, str | os.PathLike) else Source("AB"[i % 2])
        for i, item in enumerate(given)
    ]


def text_of(source: Source, given: Any) -> bytes:
    if source.path is not None:
        return read_all(source, MAX_DOCUMENT_BYTES)
    if isinstance(given, bytes):
        return given
    try:
        return json.dumps(given, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{source.name} is neither a path nor JSON data: {error}") from None


def read_document(source: Source, given: Any = None) -> Document:
    return Document(source, validated(text_of(source, given), source.name))


def validated(text: bytes, name: str) -> Raw:
    """The document without white space, so that equal values have equal text."""
    try:
        if not text.isascii():
            text.decode()
        if re.search(rb'\n.|": ', text[:4096]):
            return Raw(msgspec.json.format(text, indent=-1))
        raw: Raw = _skim(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        try:
            parse_json(text)
        except ValueError as error:
            raise InputError(json_fault(error, text, name)) from None
        return Raw(text.strip())
    return raw


def json_fault(error: ValueError, text: bytes, name: str, first_line: int = 1) -> str:
    if not text.strip():
        return f"{name} is empty"
    if isinstance(error, UnicodeDecodeError):
        line = first_line + text.count(b"\n", 0, error.start)
        return f"{name} line {line}: not UTF-8 text"
    if not isinstance(error, json.JSONDecodeError):
        return f"{name}{f' line {first_line}' * (len(text.splitlines()) == 1)}: {error}"
    where = f"{name} line {first_line + error.lineno - 1} column {error.colno}"
    if error.pos >= len(error.doc.rstrip("\0 \r\n")) or error.msg.startswith("Unterminated"):
        return f"{where}: the JSON is cut off"
    if error.msg == "Extra data" and ends_lines_with_cr(text):
        return f"{name}: {BARE_CR}"
    if error.msg == "Extra data" and text.lstrip()[:1] in b"{[":
        return f"{where}: more follows the end of the JSON value{TRY_DIFF}"
    hint = TRY_DIFF * (b"\0" not in text)
    return f"{where}: not JSON ({error.msg.removesuffix(' at').lower()}){hint}"


@contextmanager
def parsing(*sources: Source) -> Iterator[None]:
    """For the faults that show only once a value is opened."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        reason = TooDeepError() if type(error) is RecursionError else str(error).split(";")[0]
        raise InputError(f"{' or '.join(s.name for s in sources)}: {reason}") from None


def diff_rows(found: Iterable[Difference]) -> Iterator[tuple[Any, ...]]:
    for path, why, *sides in found:
        yield str(path) or ROOT, why, *(None if side is None else brief(side) for side in sides)


def diffs_json(diffs: pa.Table, most: int) -> dict[str, Any]:
    """With each scalar as itself, and a container by its size."""

    def value(text: str | None) -> Any:
        plain = text is not None and not text.startswith(("object[", "array[", "Inf", "-Inf"))
        return json.loads(str(text)) if plain else text

    first = diffs.slice(0, most).to_pylist()
    rows = [row | {"orig": value(row["orig"]), "ours": value(row["ours"])} for row in first]
    return {"diffs": rows, "diffs_left_out": len(diffs) - len(rows)}


def onset_of(diff: Mapping[str, Any], **place: Any) -> dict[str, Any]:
    """A row of `diffs`, in the form that `detlab diff` gives for every kind."""
    change = {"missing": "only_a", "extra": "only_b"}.get(diff["why"], "changed")
    where = {"tick": None, "line_a": None, "line_b": None, "change": change, "key": None}
    return where | {"field": diff["path"], "a": diff["orig"], "b": diff["ours"]} | place


def leaf_paths(
    text: Raw, ignore: Iterable[str] = (), above: tuple[Any, ...] = ()
) -> Iterator[Path]:
    """Of the scalars and empty containers that are not ignored.

    An empty document, or `null`, has none.
    """
    if (path := Path(above)).is_under(ignore):
        return
    level = open_level(text)
    if isinstance(level, dict | list) and (level or not path):
        steps: Iterable[Any] = map(Key, level) if isinstance(level, dict) else range(len(level))
        for step in steps:
            yield from leaf_paths(level[step], ignore, path.child(step))
    elif path or level is not None:
        yield path


def which_is_which(a: Source, b: Source) -> str:
    """For the end of a headline."""
    return "" if (a.name, b.name) == ("A", "B") else f" (A is {a.name}, B is {b.name})"
