"""How a kind of comparison describes itself to the registry in `detlab.kinds`.

Every command loads every description. So a description imports nothing heavy, and names its
functions, classes and views as `module:name`.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from detlab.core.errors import UsageError

Keywords = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """A flag of a command, and the keyword of the same name."""

    flag: str
    metavar: str | None
    """How the help spells its value, or None for a switch. `a|b` lists the values."""
    help: str
    parse: Callable[[Any], Any] = lambda text: text
    """Makes the keyword's value from the text, or from the list of texts if `multiple`."""
    multiple: bool = False
    file: bool = False
    """The value may name a file that is read, which no output may replace."""
    short: str | None = None
    """Another spelling, such as `-I`."""
    selects: bool = False
    """Giving it picks this kind, whatever the inputs look like."""

    @property
    def keyword(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    def value(self, given: bool | Sequence[str]) -> Any:
        """From a command line: True for a switch, or else the text of each occurrence."""
        if isinstance(given, bool):
            return given
        try:
            return self.parse(list(given) if self.multiple else given[-1])
        except ValueError:
            raise UsageError(f"{self.flag} takes {self.metavar}, not {given[-1]!r}") from None


def keywords_of(options: Sequence[Option], flags: Mapping[str, Any]) -> Keywords:
    return {o.keyword: o.value(flags[o.keyword]) for o in options if o.keyword in flags}


IGNORE = Option(
    "--ignore", "FIELD", "Leave out a field, or a path such as units[*].id.", multiple=True
)
SKIP = Option("--skip", "REGEX", "Leave out the lines that match.", multiple=True)
TOLERANCE = (
    Option(
        "--tolerance",
        "JSON|FILE",
        'By hook, path or field: {"*": {...}, "name": {...}}.',
        file=True,
    ),
    Option("--ftol", "NUMBER", "The tolerance of every float.", float),
    Option("--ftol-kind", "abs|rel|ulp|numeric", "What --ftol measures."),
)
SCHEDULER = Option("--scheduler", "ADDRESS", "Read on a Dask cluster that shares this file system.")
"""The comparing function gets it as `executor`."""


class Peek(NamedTuple):
    """What a detector sees of one input."""

    name: str
    head: bytes = b""
    """A file's first whole lines, about 64 KiB of them, decompressed and as UTF-8."""
    entries: Sequence[str] | None = None
    """The names in a folder, or None for a file."""


@dataclass(frozen=True)
class Call:
    """One comparison as a Python call, which a command runs and a notebook spells out."""

    function: str
    inputs: Sequence[str]
    keywords: Keywords = field(default_factory=dict)

    def run(self) -> Any:
        function, keywords = pkgutil.resolve_name(self.function), dict(self.keywords)
        if (address := keywords.pop(SCHEDULER.keyword, None)) is None:
            return function(*self.inputs, **keywords)
        with pkgutil.resolve_name("detlab.io.cluster:cluster")(address) as executor:
            return function(*self.inputs, executor=executor, **keywords)

    def source(self, variable: str) -> str:
        """Code that assigns the comparison to `variable`."""
        module, _, name = self.function.partition(":")
        imports = ["import detlab as dl"]
        if module == "detlab":
            name = f"dl.{name}"
        else:
            imports.append(f"from {module} import {name}")
        arguments = list(map(repr, self.inputs))
        for keyword, value in self.keywords.items():
            if keyword == SCHEDULER.keyword:
                imports.append("from distributed import Client")
                arguments.append(f"executor=Client({value!r}).get_executor(pure=False)")
            else:
                arguments.append(f"{keyword}={value!r}")
        lines = [*imports, "", f"{variable} = {name}(", *(f"    {a}," for a in arguments), ")"]
        return "\n".join(lines)


@dataclass(frozen=True)
class Kind:
    name: str
    """Of its command, and as an export records it. The result class has the same `kind`."""
    result: str
    """The subclass of `Comparison`."""
    compare: str | None = None
    """The function, which takes the inputs and a keyword for each option that was given."""
    help: str | None = None
    """For its command. A kind without one gets no command."""
    usage: str = "A B"
    inputs: int | None = 2
    """How many inputs `compare` takes. With None it checks them itself, and may get exports."""
    options: Sequence[Option] = ()
    adapt: Callable[[Call], Call] = lambda call: call
    """For a flag that is not simply a keyword of `compare`."""
    verdict_only: Keywords = field(default_factory=dict)
    """Keywords that save work in its own command, which neither explores nor exports."""
    worker_module: str | None = None
    """What worker processes import to read it. Its own command starts them ahead of need."""
    detect: Callable[[Peek], bool] = lambda peek: False
    """Whether an input looks like this kind. The first in the registry to say so has it."""
    implied: Callable[[Sequence[Peek]], Keywords] = lambda peeks: {}
    """The options that detected inputs call for."""
    fallback: bool = False
    """It takes inputs that no kind detects, or that look like different kinds."""
    plot: str = "detlab.views.plots.table_sizes:draw"
    """A function `(figure, comparison)`."""
    explorer: str = "detlab.views.explorers.tables:TablesExplorer"

    def keywords(self, flags: Mapping[str, Any]) -> Keywords:
        """The flags that were given on a command line, as `compare` takes them."""
        for name in flags.keys() - {option.keyword for option in self.options}:
            raise UsageError(f"--{name.replace('_', '-')} does not apply to {self.name}")
        return keywords_of(self.options, flags)


def registry() -> Mapping[str, Kind]:
    """For the layers below `detlab.kinds`, which get a kind's name from a result or an export."""
    kinds: Mapping[str, Kind] = pkgutil.resolve_name("detlab.kinds:KINDS")
    return kinds
