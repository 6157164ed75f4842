"""`detlab capture`: a trace of a native program."""

from collections.abc import Callable, Sequence
from typing import Any

import click

import detlab as dl
from detlab.layouts.options import HEADER_FLAGS


def _many(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, multiple=True, help=text)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", metavar="LOG", help="The trace to write.")
@_many("--hook", "PROTOTYPE", "A function to log: 'int f(int x)', or '... @ game.exe+0x1234'.")
@_many("--tick", "SYMBOL", "The tick's variable, or a function that is called once a tick.")
@_many("--region", "DECLARATION", "A variable to record around each call: 'unsigned seed'.")
@_many("--guard", "DECLARATION", "A variable to watch for writes that no region covers.")
@_many("--complete", "HOOK", "Claim that this hook writes nothing but its regions.")
@click.option("--header", metavar="FILE", help="The C or C++ header that defines their types.")
@click.option("--config", metavar="FILE", help="A TOML file of hooks and of these options.")
@click.option("--hashes", metavar="FILE", help="Hash the global regions once a tick, into this.")
@click.option("--attach", metavar="PID|NAME", help="A running process, in place of a command.")
@click.option("--timeout", metavar="SECONDS", type=float, help="Stop after this long.")
@click.argument("command", nargs=-1, metavar="-- COMMAND [ARGUMENT ...]")
def capture(command: Sequence[str], **options: Any) -> int:
    """Run a native program, and log the calls of its functions.

    It exits with 0 when the capture is whole, 1 when the target crashed or something could not be
    captured, and 2 on an error. Ctrl-C stops it and keeps the log.
    """
    result = dl.capture_trace(command, **options)
    click.echo(repr(result), err=True)
    return result.exit_code


capture.params += [click.Option(flags, **settings) for flags, settings in HEADER_FLAGS]
