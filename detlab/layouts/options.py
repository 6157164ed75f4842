"""The options that say how to read a header. `detlab trace` and `detlab capture` share them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from detlab.core.source import PathLike


class HeaderOptions(TypedDict, total=False):
    include: PathLike | Sequence[PathLike] | None
    define: str | Sequence[str] | Mapping[str, object] | None
    language: str | None
    pack: int | None
    enum_size: int | str | Sequence[str] | Mapping[str, int] | None


HEADER_FLAGS: list[tuple[list[str], dict[str, Any]]] = [
    (
        ["-I", "--include"],
        {"metavar": "FOLDER", "multiple": True, "help": "Where a header's includes are."},
    ),
    (
        ["-D", "--define"],
        {"metavar": "NAME[=VALUE]", "multiple": True, "help": "A macro for the header."},
    ),
    (["--language"], {"metavar": "c|c++", "help": "The header's language, if it matters."}),
    (["--pack"], {"metavar": "N", "type": int, "help": "Read the header under #pragma pack(N)."}),
    (
        ["--enum-size"],
        {"metavar": "[NAME=]N", "multiple": True, "help": "An enum's size in a Ghidra export."},
    ),
]
"""The arguments of a `click.Option` for each."""


def listed(given: Any) -> list[str]:
    one = isinstance(given, str | os.PathLike | int)
    return [str(item) for item in ([given] if one else given or ())]


def assignments(given: Any) -> list[str]:
    return [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else listed(given)
