"""The errors that detlab raises on purpose."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from detlab.core.keywords import for_the_reader
from detlab.core.text import printable


class DetlabError(Exception):
    """A fault in the input, the options or the machine, with a message fit for the user.

    Every error that detlab raises on purpose is one of these. A divergence is a result, not one.

    >>> try:
    ...     dl.read_hashes("absent.txt")
    ... except dl.DetlabError as error:
    ...     print(error)
    cannot read absent.txt: ...
    """

    def __str__(self) -> str:
        return "\n".join(map(printable, for_the_reader(super().__str__()).split("\n")))

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the stack, which would only bury the message.
        return [f"{type(self).__name__}: {self}"]


class InputError(DetlabError):
    """An input cannot be read as what it should be.

    >>> dl.load(".")
    Traceback (most recent call last):
    detlab.core.errors.InputError: . is not a detlab export: it has no detlab.json
    """


class UsageError(DetlabError):
    """An option or argument is wrong.

    >>> dl.history(".", order="size")
    Traceback (most recent call last):
    detlab.core.errors.UsageError: order must be 'time' or 'name', not 'size'
    """


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A clause for the end of a message: the close names, or else the first few choices."""
    known = list(choices)
    close = difflib.get_close_matches(name, known) or [
        choice for choice in known if name.casefold() in choice.casefold()
    ]
    if close:
        return f"; did you mean {' or '.join(map(repr, close[:3]))}?"
    if not known:
        return ""
    return f"; choose from {', '.join(map(repr, known[:8]))}{', ...' if known[8:] else ''}"


@contextmanager
def os_errors(action: str, name: object) -> Iterator[None]:
    """Report a failure of the file system as 'cannot <action> <name>: <cause>'."""
    try:
        yield
    except OSError as error:
        raise DetlabError(f"cannot {action} {name}: {error.strerror or error}") from None
