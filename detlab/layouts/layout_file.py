"""Reads `--layout`, and binds its structs to guards and regions."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import PathLike, Source
from detlab.core.text import listing
from detlab.io.files import read_all
from detlab.layouts.abi import ABIS, Abi
from detlab.layouts.c_layout import CLayout
from detlab.layouts.c_source import CSource
from detlab.layouts.layout import Layout, Type
from detlab.layouts.layout_table import header_line, read_table

MAX_LAYOUT_BYTES = 64 << 20


class LayoutFile:
    def __init__(self, path: PathLike, bind: Mapping[str, str], abi: str | int | None) -> None:
        source = Source.of(path)
        self._name, self._bind = source.name, dict(bind)
        self._abis = [
            known for known in ABIS if abi is None or str(abi) in (known.name, known.name[-2:])
        ]
        if not self._abis:
            raise UsageError(f"--abi must be 32, 64 or one of {', '.join(a.name for a in ABIS)}")
        # Only comments are likely to be in another encoding, and those are dropped.
        text = read_all(source, MAX_LAYOUT_BYTES).decode("utf-8", "replace")
        lines, self._source = text.splitlines(), None
        if (start := header_line(lines)) is not None:
            self._types, self._table = read_table(lines, start, source.name)
            self._structs = list(self._table)
        else:
            self._source = CSource(text, source.name)
            self._structs = list({**self._source.tags, **self._source.typedefs})
        if not self._structs:
            raise InputError(
                f"{source.name} has no C struct, and no header 'offset,size,name,type'"
            )

    def bound(self, names: Collection[str]) -> Layout:
        """`names` are the guards and regions of the logs. One binds by itself to its namesake."""
        for name, struct in self._bind.items():
            if name not in names:
                raise UsageError(
                    f"--bind: no guard or region is named {name!r}{did_you_mean(name, names)}"
                )
            if struct not in self._structs:
                hint = did_you_mean(struct, self._structs)
                raise UsageError(f"--bind: {self._name} does not define {struct!r}{hint}")
        by_name = {struct.casefold(): struct for struct in self._structs}
        bind = self._bind or {n: by_name[n.casefold()] for n in names if n.casefold() in by_name}
        if not bind:
            raise UsageError(
                f"--layout needs --bind NAME=STRUCT: the logs have {listing(list(names))}, "
                f"and {self._name} has {listing(self._structs)}"
            )
        if self._source is None:
            return Layout(tuple(self._types), {name: self._table[s] for name, s in bind.items()})
        return self._agreed(self._source, bind)

    def _agreed(self, source: CSource, bind: Mapping[str, str]) -> Layout:
        """The layout, if every ABI in question gives the same."""
        layouts, faults = [], []
        for abi in self._abis:
            try:
                layouts.append(_laid_out(source, abi, bind))
            except InputError as error:
                faults.append(error)
        if not layouts:
            raise faults[0]
        if faults or any(_offsets(layout) != _offsets(layouts[0]) for layout in layouts):
            raise UsageError(
                f"the layout in {self._name} depends on the compiler and on the size of a pointer: "
                f"give --abi, as one of {', '.join(abi.name for abi in self._abis)}"
            )
        return layouts[0]


def _laid_out(source: CSource, abi: Abi, bind: Mapping[str, str]) -> Layout:
    laying, bindings = CLayout(source, abi), {}
    for name, struct in bind.items():
        try:
            code = laying.named(struct, source.roots[0])
        except RecursionError:
            raise InputError(f"{source.name}: {struct} is nested too deeply") from None
        bindings[name] = len(laying.types)
        laying.types.append(replace(laying.types[code], name=struct))
    return Layout(tuple(laying.types), bindings)


def _offsets(layout: Layout) -> list[Any]:
    def placing(kind: Type) -> Any:
        return kind.members if kind.kind == "struct" else kind.size

    return list(map(placing, layout.types))
