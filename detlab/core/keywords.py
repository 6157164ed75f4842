"""Messages are written with `--flags`. Outside the command, they are shown with keywords."""

import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_in_command = ContextVar("in_command", default=False)

_QUOTED = r"""(?<!\w)(?:'(?>(?<=\s)'\w[^'\n]*'|[^\n])*?'|"[^\n]*?")(?!\w)"""
# Text from a user's file is quoted or on an indented line. A command to paste is in backticks, or
# starts with the word detlab and runs to the end of its clause.
_VERBATIM = rf"{_QUOTED}|^[ \t].*|`[^`\n]*`|\bdetlab [a-z]+(?: [^\s,;]+)*? --[^,;\n]*"
_FLAG = r"(?<![^\s(])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w=/-]|\.\w)"
_PARTS = rf"{_VERBATIM}|{_FLAG}(?: (?P<value>{_QUOTED}|\w+(?:[.=]\w+)*(?![\w=-])))?"


@contextmanager
def in_command() -> Iterator[None]:
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def for_the_reader(message: str) -> str:
    """As written in the command. In Python, `--tick-base 16` becomes `tick_base=16`."""
    if _in_command.get() or "--" not in message:
        return message
    return re.sub(_PARTS, _as_keyword, message, flags=re.MULTILINE)


def _as_keyword(found: re.Match[str]) -> str:
    flag, word = found["flag"], found["value"] or ""
    if not flag:
        return found[0]
    keyword = flag.removeprefix("--").replace("-", "_")
    options = pkgutil.resolve_name("detlab.kinds:all_options")()
    metavars = [option.metavar for option in options if option.flag == flag]
    rest = found[0].removeprefix(flag)
    if None in metavars:
        return f"{keyword}=True{rest}"
    if re.fullmatch(r"""['"].*|[\d.]+|[A-Z]{2,}""", word):
        return f"{keyword}={word}"
    if entry := re.fullmatch(r"(\w+)=(\w+)", word):
        return f"{keyword}={{{entry[1]!r}: {entry[2]!r}}}"
    if any(word in metavar.split("|") for metavar in metavars):
        return f"{keyword}={word!r}"
    return f"{keyword}={rest}"
