"""The files that tell CI a verdict. Only a run that finished may leave a pass in them."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from detlab.core.errors import DetlabError, UsageError
from detlab.core.summary import Summary
from detlab.io.output import is_stream, refuse_inputs, same_file, write_file

_FLAGS = ("--json-out", "--junit", "--markdown")
_VERDICT = re.compile(
    rb'\{\s*("kind":\s*"\w+",\s*)?"result":\s*"[A-Z_]+"|(<\?xml[^>]*>\s*)?<testsuite|## detlab: '
)


def _holds_other_data(target: str) -> bool:
    """Whether replacing it would lose anything but an earlier verdict."""
    if is_stream(target):
        return False
    try:
        with open(os.path.expanduser(target), "rb") as stream:
            head = stream.read(256)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return bool(head) and not _VERDICT.match(head)


def check_targets(given: Iterable[str | None], inputs: Sequence[str | Path]) -> None:
    """Refuse outputs that would replace each other, an input, or a file in a folder of inputs."""
    targets = [target for target in given if target and target != "-"]
    places = [Path(os.path.realpath(os.path.expanduser(target))) for target in targets]
    folders = {Path(os.path.realpath(os.path.expanduser(path))) for path in inputs}
    for target, place in zip(targets, places, strict=True):
        if places.count(place) > 1 and not is_stream(target):
            raise UsageError("two outputs have the same path, so one would replace the other")
        refuse_inputs(target, inputs)
        if folders.intersection(place.parents) and _holds_other_data(target):
            raise UsageError(f"{target} is in a folder of inputs, and would be overwritten")


class VerdictFiles:
    """Found in the raw arguments, because a command line that does not parse names them too."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._targets: dict[str, str] = {}
        self._others: list[str] = []
        words = iter(arguments)
        for word in itertools.takewhile(lambda word: word != "--", words):
            flag, joined, value = word.partition("=")
            if flag in _FLAGS:
                self._targets[flag] = value if joined else next(words, "")
            else:
                self._others += [word, value]
        self._others += words

    def begin(self) -> None:
        """Withdraw earlier verdicts now, since a process that is killed cannot do so."""
        if not {"-h", "--help", "--version"}.intersection(self._others):
            for flag, target in self._targets.items():
                if os.path.isfile(os.path.expanduser(target)) and not is_stream(target):
                    self._write(flag, "the run did not finish", 2)

    def fail(self, message: str, exit_code: int) -> None:
        for flag in self._targets:
            self._write(flag, message, exit_code)

    def _write(self, flag: str, message: str, exit_code: int) -> None:
        target = self._targets[flag]
        content = _failure(flag, message, exit_code)
        if (flag, target) == ("--json-out", "-"):
            with suppress(OSError):
                os.write(1, content)
        # Where the name is missing after the flag, the target is another flag or an input.
        if not target or target.startswith("-"):
            return
        if _holds_other_data(target) or any(same_file(target, word) for word in self._others):
            return
        try:
            write_file(target, content)
        except DetlabError:
            with suppress(OSError):  # this works on a full disk, and in a read-only folder
                if not is_stream(target):
                    os.truncate(os.path.expanduser(target), 0)


def _failure(flag: str, message: str, exit_code: int) -> bytes:
    if flag == "--json-out":
        failure = {"result": "ERROR", "exit_code": exit_code, "error": message}
        return f"{json.dumps(failure)}\n".encode()
    from detlab.views.ci import render_junit, render_markdown

    summary = Summary("ERROR", message)
    if flag == "--junit":
        return render_junit("detlab", summary, 2, [])
    return render_markdown(summary).encode("utf-8", "backslashreplace")
