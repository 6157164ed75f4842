"""`detlab diff`."""

from typing import Any

import click

from detlab import kinds
from detlab.cli.comparers import click_options, files_read, take_flags
from detlab.cli.verdict import VERDICT_OPTIONS, deliver


def _options() -> list[click.Option]:
    """The help lists those of rows. The other kinds' options work too, and have their own help."""
    listed = click_options([kinds.AS, *kinds.KINDS["rows"].options])
    names = {option.name for option in listed}
    others = [option for option in click_options(kinds.all_options()) if option.name not in names]
    for option in others:
        option.hidden = True
    return [*listed, *others]


@click.command(params=[*_options(), *VERDICT_OPTIONS])
@click.argument("inputs", nargs=-1, required=True, metavar="A B")
def diff(inputs: tuple[str, ...], **values: Any) -> int:
    """Find where any two runs part.

    Give two tables, text logs, folders of logs, traces, hash streams, event logs or snapshots; or
    one export. The summary says how they were read.
    """
    flags = take_flags(values, kinds.all_options())
    return deliver(
        lambda: kinds.plan_diff(inputs, flags).run(), files_read(inputs, flags), **values
    )
