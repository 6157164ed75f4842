"""What the user asks to capture, from flags, keywords and a TOML file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec

from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import PathLike, Source
from detlab.core.text import quoted
from detlab.io.files import read_all
from detlab.judge.tolerance import Overrides
from detlab.layouts.declarations import Declaration
from detlab.layouts.options import HeaderOptions, assignments, listed

_MAX_CONFIG_BYTES = 16 << 20
_PLACE = re.compile(r"(?:([^!]+)!)?(.+?)(?:\s*\+\s*(0x[0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,8}))?")
_LIBRARY = re.compile(r".*\.(exe|dll|dylib|so(\.[\d.]+)?)", re.IGNORECASE)


class Place(NamedTuple):
    """`name` is a parameter, a module or a symbol, whichever the target has first."""

    module: str
    name: str
    offset: int

    def __str__(self) -> str:
        offset = f"+0x{self.offset:x}" if self.offset else ""
        return f"{self.module}{'!' if self.module and self.name else ''}{self.name}{offset}"

    def for_agent(self) -> dict[str, Any]:
        *scopes, last = self.name.split("::")
        itanium = "".join(f"{len(part)}{part}" for part in (*scopes, last))
        mangled = (
            [f"_ZN{itanium}E", f"_ZNK{itanium}E"] if scopes else [f"_Z{itanium}", f"_ZL{itanium}"]
        )
        mangled.append(f"?{'@'.join([last, *reversed(scopes)])}@@")
        return {"module": self.module, "symbol": self.name, "offset": self.offset} | {
            "mangled": mangled
        }


class Item(NamedTuple):
    """A declaration, and where the thing is."""

    declaration: Declaration
    place: Place

    @classmethod
    def parse(cls, text: str) -> Self:
        declared, *where = re.split(r"@(?!<)", text, maxsplit=1)
        declaration = Declaration(declared)
        found = _PLACE.fullmatch(where[0].strip(" ;") if where else declaration.name)
        if not found or re.fullmatch(r"0x\w+|\d+", found[2]):
            raise UsageError(
                f"{quoted(text, 200)}: after @ comes a symbol, module!symbol or module+0x1234. "
                "An address changes from run to run, so give its offset in the module"
            )
        module, name = found[1] or "", found[2]
        if not module and _LIBRARY.fullmatch(name):
            module, name = name, ""
        return cls(declaration, Place(module, name, int(found[3] or "0", 0)))

    def __str__(self) -> str:
        place = "" if str(self.place) == self.name else f" @ {self.place}"
        return self.declaration.text + place

    @property
    def name(self) -> str:
        return self.declaration.name


class _HookTable(msgspec.Struct, forbid_unknown_fields=True):
    prototype: str
    region: list[str] | str = []
    guard: list[str] | str = []
    complete: str | None = None
    ftol: float | None = None
    ftol_kind: str | None = None
    ptr: Literal["ignore", "exact"] | None = None


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    hook: list[_HookTable | str] = []
    region: list[str] | str = []
    guard: list[str] | str = []
    tick: list[str] | str = []
    header: str | None = None
    include: list[str] | str = []
    define: list[str] | str = []
    language: str | None = None
    pack: int | None = None
    enum_size: list[str] | str | int = []


@dataclass
class Hook:
    function: Item
    regions: list[Item]
    guards: list[Item]
    complete: str | None
    """Why its regions are all that it writes, if the user says so."""
    policy: dict[str, Any]


@dataclass
class Request:
    hooks: list[Hook]
    regions: list[Item]
    guards: list[Item]
    ticks: list[Item]
    header: PathLike | None
    options: HeaderOptions = field(default_factory=HeaderOptions)

    def items(self) -> Iterator[Item]:
        yield from (*self.regions, *self.guards, *self.ticks)
        for hook in self.hooks:
            yield from (hook.function, *hook.regions, *hook.guards)


def _config(path: PathLike | None) -> tuple[_Config, Path]:
    if path is None:
        return _Config(), Path()
    source = Source.of(path)
    try:
        config = msgspec.toml.decode(read_all(source, _MAX_CONFIG_BYTES), type=_Config)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source.name}: {error}") from None
    return config, Path(path).expanduser().parent


def _items(*texts: Any) -> list[Item]:
    return [Item.parse(text) for group in texts for text in listed(group)]


def requested(path: PathLike | None, given: dict[str, Any]) -> Request:
    """What is `given` adds to the file's lists, and replaces its tick and its single values."""
    config, folder = _config(path)
    hooks: dict[str, Hook] = {}
    for entry in (*config.hook, *listed(given["hook"])):
        table = _HookTable(entry) if isinstance(entry, str) else entry
        function = Item.parse(table.prototype)
        if function.name in hooks:
            raise UsageError(
                f"two hooks are named {function.name!r}: rename one, and place it by @"
            )
        policy = {key: getattr(table, key) for key in ("ftol", "ftol_kind", "ptr")}
        policy = {key: value for key, value in policy.items() if value is not None}
        Overrides.parse({function.name: policy})
        regions, guards = _items(table.region), _items(table.guard)
        hooks[function.name] = Hook(function, regions, guards, table.complete, policy)
    for name in listed(given["complete"]):
        if name not in hooks:
            raise UsageError(f"--complete: no hook is named {name!r}{did_you_mean(name, hooks)}")
        hooks[name].complete = hooks[name].complete or ""
    options = HeaderOptions(
        include=[*listed(given.get("include")), *(folder / own for own in listed(config.include))],
        define=[*listed(config.define), *assignments(given.get("define"))],
        language=given.get("language") or config.language,
        pack=given.get("pack") or config.pack,
        enum_size=[*listed(config.enum_size), *assignments(given.get("enum_size"))],
    )
    return Request(
        list(hooks.values()),
        _items(config.region, given["region"]),
        _items(config.guard, given["guard"]),
        _items(given["tick"] or config.tick),
        given["header"] or (config.header and folder / config.header) or None,
        options,
    )
