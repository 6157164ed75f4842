"""Turns the registry's descriptions into click's commands and options."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from detlab import kinds
from detlab.cli.verdict import VERDICT_OPTIONS, deliver
from detlab.core.kind import Kind, Option
from detlab.io.workers import head_start
from detlab.store.folder import is_export


def click_options(options: Iterable[Option]) -> list[click.Option]:
    """Values stay lists of text until the kind is known, since kinds may share a flag."""
    sharing = defaultdict(list)
    for option in options:
        sharing[option.flag].append(option)
    return [
        click.Option(
            [flag, *{option.short for option in same if option.short}],
            metavar=same[0].metavar,
            is_flag=same[0].metavar is None or None,
            multiple=same[0].metavar is not None,
            help=" Or: ".join(dict.fromkeys(option.help for option in same)),
        )
        for flag, same in sharing.items()
    ]


def take_flags(values: dict[str, Any], options: Iterable[Option]) -> dict[str, Any]:
    """Remove these options from what click passed, and return those that were given."""
    taken = {name: values.pop(name) for name in dict.fromkeys(o.keyword for o in options)}
    return {name: value for name, value in taken.items() if value}


def files_read(inputs: Sequence[str], flags: Mapping[str, Any]) -> list[str]:
    named = {option.keyword for option in kinds.all_options() if option.file}
    return [*inputs, *(text for name in named & flags.keys() for text in flags[name])]


def any_comparison(command: click.Command) -> click.Command:
    """Give a command the options of every kind. `take_flags` and `kinds.plan` read them."""
    command.params += click_options(kinds.all_options())
    return command


def comparing_command(kind: Kind) -> click.Command:
    def callback(inputs: tuple[str, ...], **values: Any) -> int:
        flags = take_flags(values, kind.options)
        saving = {} if is_export(inputs[0]) else kind.verdict_only
        with head_start(kind.worker_module, inputs):
            return deliver(
                lambda: kinds.call_of(kind, inputs, kind.keywords(flags) | saving).run(),
                files_read(inputs, flags),
                **values,
            )

    inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar=kind.usage)
    params = [inputs, *click_options(kind.options), *VERDICT_OPTIONS]
    return click.Command(kind.name, None, callback, params, kind.help)
