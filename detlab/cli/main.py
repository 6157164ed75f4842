"""The entry point: picks a subcommand, and turns every way of ending into an exit code."""

import gc
import glob
import io
import os
import pkgutil
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from detlab import kinds
from detlab._version import __version__
from detlab.cli.comparers import comparing_command
from detlab.cli.verdict_files import VerdictFiles
from detlab.core.errors import DetlabError
from detlab.core.keywords import in_command
from detlab.io.heap import fewer_collections

_COMMANDS = {
    "diff": "diff:diff",
    "capture": "capture:capture",
    "check": "check:check",
    "run": "run:run",
    "export": "outputs:export",
    "report": "outputs:report",
    "history": "outputs:history",
    "lab": "lab:lab",
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        first, *rest = _COMMANDS
        return [first, *(kind.name for kind in kinds.KINDS.values() if kind.help), *rest]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = pkgutil.resolve_name(f"detlab.cli.{_COMMANDS[cmd_name]}")
        elif cmd_name in self.list_commands(ctx):
            command = comparing_command(kinds.KINDS[cmd_name])
        else:
            return None
        for parameter in command.params:
            if parameter.name == "inputs" and os.name == "nt":
                parameter.callback = lambda ctx, parameter, names: _with_wildcards(names)
        return command


def _with_wildcards(names: Sequence[str]) -> tuple[str, ...]:
    """Windows' shells leave these to the program."""
    patterns = (os.path.expanduser(name).replace("[", "[[]") for name in names)
    return tuple(
        match
        for name, pattern in zip(names, patterns, strict=True)
        for match in sorted(glob.glob(pattern, recursive=True)) or [name]
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="detlab %(version)s")
def detlab() -> None:
    """Find out why two runs that should be identical are not.

    The comparing commands exit with 0 when all that was compared agrees, 1 when the runs diverge,
    and 2 when the input or the options do not allow a verdict.
    """


@in_command()
def run(arguments: Sequence[str]) -> int:
    files, code = VerdictFiles(arguments), 2
    try:
        files.begin()
        # Left to read sys.argv on Windows, click would expand wildcards and %NAME% in every
        # argument: in patterns, and in the command after --.
        return int(detlab.main(arguments, "detlab", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        message = error.format_message()
    except (DetlabError, MemoryError) as error:
        message = str(error) if isinstance(error, DetlabError) else "out of memory"
        click.echo(f"detlab: error: {message}", err=True)
    except (click.Abort, KeyboardInterrupt) as abort:
        cause = f": {abort.__cause__}" if str(abort.__cause__ or "") else ""
        message, code = f"interrupted, so there is no result{cause}", _INTERRUPTED
        click.echo(f"detlab: {message}", err=True)
    except Exception as error:
        # Python's own exit code for this is 1, which would read as a divergence.
        traceback.print_exc()
        message = repr(error)
    files.fail(message, code)
    return code


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # So that a CI job's time-out or a closed terminal, like Ctrl-C, leaves no child running.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(ending, signal.default_int_handler)
    with fewer_collections():
        code = run(sys.argv[1:])
    gc.freeze()  # or Python would search all objects for cycles on its way out
    sys.exit(code)
