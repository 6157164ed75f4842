"""Wording helpers, and the escapes that keep text from a user's file harmless."""

from collections import Counter
from collections.abc import Iterable, Sequence


def storable(text: str) -> str:
    """Escape lone surrogates, which Arrow, matplotlib and UTF-8 all refuse."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str) -> str:
    """Escape whatever could steer a terminal or hide in a page."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def clip(text: str, width: int) -> str:
    """Shorten from the middle: paths and hashes are told apart by both of their ends."""
    if len(text) <= width:
        return text
    tail = (width - 3) // 2
    return f"{text[: width - 3 - tail]}...{text[len(text) - tail :]}"


def quoted(text: str | bytes, width: int = 80) -> str:
    """A piece of the user's input, short enough for a message."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "replace")
    return f"'{printable(clip(text.strip(), width))}'"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def distinct(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """The names in order, with ' (2)', ' (3)' ... added to repeats."""
    taken, repeats, unique = set(reserved), Counter[str](), []
    for name in names:
        candidate = name
        while candidate in taken:
            repeats[name] += 1
            candidate = f"{name} ({repeats[name] + 1})"
        taken.add(candidate)
        unique.append(candidate)
    return unique


BARE_CR = "its lines end with a bare CR: save it with LF or CRLF"


def ends_lines_with_cr(text: bytes) -> bool:
    text = text.rstrip()
    return b"\r" in text and b"\n" not in text
