"""`detlab capture`: a trace of a native program."""

from collections.abc import Sequence
from typing import Any

import click

import detlab as dl
from detlab.cli.comparers import click_options, take_flags
from detlab.core.kind import Option, keywords_of
from detlab.layouts.options import HEADER_FLAGS

_REPEATED = [
    ("--hook", "PROTOTYPE", "A function to log: 'int f(int x)', or '... @ game.exe+0x1234'."),
    ("--tick", "SYMBOL", "The tick's variable, or a function that is called once a tick."),
    ("--region", "DECLARATION", "A variable to record around each call: 'unsigned seed'."),
    ("--guard", "DECLARATION", "A variable to watch for writes that no region covers."),
    ("--complete", "HOOK", "Claim that this hook writes nothing but its regions."),
]
_OPTIONS = [
    Option("--output", "LOG", "The trace to write.", short="-o"),
    *(Option(*words, multiple=True) for words in _REPEATED),
    Option("--config", "FILE", "A TOML file of hooks and of these options."),
    Option("--hashes", "FILE", "Hash the global regions once a tick, into this file."),
    Option("--attach", "PID|NAME", "A running process, in place of a command."),
    Option("--timeout", "SECONDS", "Stop after this long.", float),
    Option("--header", "FILE", "The C or C++ header that defines the types."),
    *HEADER_FLAGS,
]


@click.command(
    params=list(click_options(_OPTIONS)), context_settings={"allow_interspersed_args": False}
)
@click.argument("command", nargs=-1, metavar="-- COMMAND [ARGUMENT ...]")
def capture(command: Sequence[str], **values: Any) -> int:
    """Run a native program, and log the calls of its functions.

    It exits with 0 when the capture is whole, 1 when the target crashed or something could not be
    captured, and 2 on an error. Ctrl-C stops it and keeps the log.
    """
    result = dl.capture_trace(command, **keywords_of(_OPTIONS, take_flags(values, _OPTIONS)))
    click.echo(repr(result), err=True)
    return result.exit_code
