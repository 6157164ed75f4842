"""The options that say how to read a header. `detlab trace` and `detlab capture` share them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from detlab.core.kind import Option
from detlab.core.source import PathLike


class HeaderOptions(TypedDict, total=False):
    include: PathLike | Sequence[PathLike] | None
    define: str | Sequence[str] | Mapping[str, object] | None
    language: str | None
    pack: int | None
    enum_size: int | str | Sequence[str] | Mapping[str, int] | None


HEADER_FLAGS = [
    Option("--include", "FOLDER", "Where a header's includes are.", multiple=True, short="-I"),
    Option("--define", "NAME[=VALUE]", "A macro for the header.", multiple=True, short="-D"),
    Option("--language", "c|c++", "The header's language, if it matters."),
    Option("--pack", "N", "Read the header under #pragma pack(N).", int),
    Option("--enum-size", "[NAME=]N", "An enum's size in a Ghidra export.", multiple=True),
]


def listed(given: Any) -> list[str]:
    one = isinstance(given, str | os.PathLike | int)
    return [str(item) for item in ([given] if one else given or ())]


def assignments(given: Any) -> list[str]:
    return [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else listed(given)
