"""`detlab run`: runs named builds and compares them."""

from collections.abc import Sequence
from typing import Any

import click

import detlab as dl
from detlab.cli.comparers import click_options, take_flags
from detlab.cli.verdict import VERDICT_OPTIONS, deliver
from detlab.core.comparison import Comparison
from detlab.core.errors import UsageError
from detlab.core.kind import Option, keywords_of
from detlab.hashes.kind import READING

_OPTIONS = [
    Option("--times", "N", "Runs of each build.  [default: 2]", int),
    Option("--timeout", "SECONDS", "For each run.  [default: 600]", float),
    Option("--max-bytes", "N", "The most output of each run.  [default: 1 GiB]", int),
    *READING,
]


@click.command(params=[*click_options(_OPTIONS), *VERDICT_OPTIONS])
@click.option(
    "--build",
    "builds",
    multiple=True,
    required=True,
    metavar="NAME=COMMAND",
    help="Once for each build.",
)
@click.option("-o", "--output", metavar="FOLDER", help="Also export the comparison.")
@click.argument("args", nargs=-1, metavar="[-- ARGUMENT ...]")
def run(builds: Sequence[str], output: str | None, args: Sequence[str], **flags: Any) -> int:
    """Run builds several times each, and compare the hashes that they print.

    A command is split into words, but no shell runs it. The arguments after -- go to every build.
    """
    given = take_flags(flags, _OPTIONS)

    def compare() -> Comparison:
        commands = {name: command for name, _, command in (b.partition("=") for b in builds)}
        if len(commands) < len(builds) or not all([*commands, *commands.values()]):
            raise UsageError("--build takes NAME=COMMAND, with another name for each build")
        comparison = dl.run_scenarios(commands, args=args, **keywords_of(_OPTIONS, given))
        if output:
            comparison.to_parquet(output)
        return comparison

    return deliver(compare, [], **flags)
