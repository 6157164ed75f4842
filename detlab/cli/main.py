"""The entry point: picks a subcommand, and turns every way of ending into an exit code."""

import io
import pkgutil
import signal
import sys
import traceback
from typing import NoReturn

import click

from detlab import kinds
from detlab._version import __version__
from detlab.cli.comparers import comparing_command
from detlab.core.errors import DetlabError
from detlab.core.keywords import in_command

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
        if cmd_name in kinds.KINDS and kinds.KINDS[cmd_name].help:
            return comparing_command(kinds.KINDS[cmd_name])
        where = _COMMANDS.get(cmd_name)
        return pkgutil.resolve_name(f"detlab.cli.{where}") if where else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="detlab %(version)s")
def detlab() -> None:
    """Find out why two runs that should be identical are not.

    The comparing commands exit with 0 when all that was compared agrees, 1 when the runs diverge,
    and 2 when the input or the options do not allow a verdict.
    """


@in_command()
def run(arguments: list[str] | None = None) -> int:
    try:
        return int(detlab.main(arguments, "detlab", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except DetlabError as error:
        click.echo(f"detlab: error: {error}", err=True)
    except MemoryError:
        click.echo("detlab: error: out of memory", err=True)
    except click.Abort as abort:
        cause = f": {abort.__cause__}" if str(abort.__cause__ or "") else ""
        click.echo(f"detlab: interrupted, so there is no result{cause}", err=True)
        return _INTERRUPTED
    except Exception:
        # Python's own exit code for this is 1, which would read as a divergence.
        traceback.print_exc()
    return 2


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # So that a CI job's time-out or a closed terminal, like Ctrl-C, leaves no child running.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(ending, signal.default_int_handler)
    sys.exit(run())
