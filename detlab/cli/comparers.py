"""The comparing commands. Each flag becomes the keyword of the same name."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

import detlab as dl
from detlab.cli.verdict import VERDICT_OPTIONS, deliver
from detlab.core.comparison import Comparison
from detlab.core.errors import DetlabError, UsageError
from detlab.store.folder import is_export

Compare = Callable[..., Comparison]


@dataclass
class Comparer:
    options: Sequence[click.Option]
    compare: Compare
    """Takes the inputs, and the options that were given."""


COMPARERS: dict[str, Comparer] = {}


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if v is not None and v is not False and v != ()}


def comparer(metavar: str, *options: click.Option) -> Callable[[Compare], click.Command]:
    def build(compare: Compare) -> click.Command:
        COMPARERS[compare.__name__] = Comparer(options, compare)

        def callback(inputs: tuple[str, ...], **flags: Any) -> int:
            own = given({str(option.name): flags.pop(str(option.name)) for option in options})
            files = [*inputs, own.get("tolerance"), own.get("layout")]
            return deliver(lambda: compare(inputs, **own), files, **flags)

        inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar=metavar)
        params = [inputs, *options, *VERDICT_OPTIONS]
        return click.Command(compare.__name__, None, callback, params, compare.__doc__)

    return build


def flag(name: str, text: str) -> click.Option:
    return click.Option([name], is_flag=True, help=text)


def value(name: str, metavar: str, text: str, **settings: Any) -> click.Option:
    return click.Option([name], metavar=metavar, help=text, **settings)


SCHEDULER = value("--scheduler", "ADDRESS", "Read on a Dask cluster that shares this file system.")


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs detlab's 'dask' extra to be installed") from None
    try:
        with Client(address, timeout=10, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=30)
            yield client.get_executor(pure=False)
    except (OSError, ValueError, KilledWorker) as error:
        raise DetlabError(f"the Dask cluster at {address} failed: {error}") from None


@comparer(
    "A B [C ...]",
    value("--pattern", "REGEX", "Pick lines out of a log: group 'tick', and a group per channel."),
    value("--tick-base", "10|16", "The base of the tick numbers.  [default: 10]", type=int),
    value("--repeats", "last", "Keep the last value of a repeated tick, as after a rollback."),
    value("--channels", "A,B", "Compare only these columns."),
    flag("--allow-gaps", "Let runs with holes pass."),
    SCHEDULER,
)
def hashes(inputs: Sequence[str], scheduler: str | None = None, **options: Any) -> Comparison:
    """Compare per-tick hash streams.

    Give two or more files, one combined file, or an export.
    """
    with _cluster(scheduler) as executor:
        return dl.compare_hashes(*inputs, executor=executor, **options)


@comparer(
    "LOG [LOG ...]",
    flag("--replay", "The two inputs are a golden log and an IMPL file."),
    value("--tolerance", "JSON|FILE", 'Override policies: {"*": {...}, "Hook": {...}}.'),
    value("--ftol", "X", "The float tolerance of every hook.", type=float),
    value("--ftol-kind", "KIND", "What --ftol measures: abs, rel, ulp or numeric."),
    flag("--strict-coverage", "Fail on any undeclared write or unstated hook."),
    flag("--validate", "Pass a valid log in which nothing was compared."),
    value("--baseline", "EXPORT", "Fail only on what this earlier export lacks."),
    value("--layout", "FILE", "C structs or an offset table, to name bytes by field."),
    value("--bind", "NAME=STRUCT", "The struct of a guard or region.", multiple=True),
    value("--abi", "ABI", "For --layout: 32, 64, win32, win64, linux32 or linux64."),
    SCHEDULER,
)
def trace(
    inputs: Sequence[str],
    replay: bool = False,
    bind: Sequence[str] = (),
    scheduler: str | None = None,
    **options: Any,
) -> Comparison:
    """Judge JSONL traces of hooked calls.

    Give logs, folders of logs, or an export.
    """
    if any("=" not in binding for binding in bind):
        raise UsageError("--bind takes NAME=STRUCT, as in --bind player=ServerPlayer")
    options["bind"] = dict(binding.rsplit("=", 1) for binding in bind)
    with _cluster(scheduler) as executor:
        if not replay or (len(inputs) == 1 and is_export(inputs[0])):
            return dl.compare_trace(*inputs, executor=executor, **options)
        if len(inputs) != 2:
            raise UsageError("--replay takes two files: GOLDEN IMPL")
        return dl.replay(inputs[0], inputs[1], executor=executor, **options)


def _two(
    kind: type[Comparison], compare: Compare, inputs: Sequence[str], **options: Any
) -> Comparison:
    if len(inputs) == 1 and is_export(inputs[0]):
        from detlab.store.export import load_as

        if options:
            raise UsageError("an export is already compared, so these options cannot apply to it")
        return load_as(inputs[0], kind)
    if len(inputs) != 2:
        raise UsageError(f"detlab {kind.kind} takes two inputs, or one export")
    return compare(*inputs, **options)


@comparer(
    "A B",
    value("--ignore", "FIELD", "Leave out a field, such as tick or data.pid.", multiple=True),
    value("--chain", "SHA256", "The pinned chain hash that both logs must have."),
)
def events(inputs: Sequence[str], **options: Any) -> Comparison:
    """Align two event logs by content."""
    return _two(dl.EventComparison, dl.compare_events, inputs, **options)


@comparer("A B")
def snapshots(inputs: Sequence[str]) -> Comparison:
    """Compare two JSON snapshots."""
    return _two(dl.SnapshotComparison, dl.compare_snapshots, inputs)


@comparer("A B")
def corpus(inputs: Sequence[str]) -> Comparison:
    """Compare two goldens, or two folders of them."""
    return _two(dl.CorpusComparison, dl.compare_corpus, inputs)
