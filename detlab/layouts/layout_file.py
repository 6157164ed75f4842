"""Reads `--layout`, and binds its structs to guards and regions."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Unpack

from detlab.core.errors import InputError, UsageError, did_you_mean, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.text import listing
from detlab.io.files import read_all
from detlab.layouts.abi import USUAL, abis_in_question
from detlab.layouts.header import Header
from detlab.layouts.layout import Layout
from detlab.layouts.layout_table import header_line, read_table
from detlab.layouts.options import HeaderOptions

MAX_LAYOUT_BYTES = 64 << 20


def header_text(source: Source) -> str:
    # Only comments are likely to be in another encoding.
    return read_all(source, MAX_LAYOUT_BYTES).decode("utf-8", "replace")


def _is_elf(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with os_errors("read", path), path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


class LayoutFile:
    def __init__(
        self,
        path: PathLike,
        bind: Mapping[str, str],
        abi: str | int | None,
        **options: Unpack[HeaderOptions],
    ) -> None:
        source, abis = Source.of(path), abis_in_question(abi)
        assert source.path is not None
        self._name, self._bind = source.name, dict(bind)
        self._laid_out: Callable[[Mapping[str, str]], Layout]
        if _is_elf(source.path):
            from detlab.layouts.dwarf import Dwarf

            dwarf = Dwarf(source)
            self._structs, self._laid_out = dwarf.type_names(), dwarf.structs
        elif (start := header_line(lines := (text := header_text(source)).splitlines())) is None:
            header = Header(source.path, text, options)
            self._structs, self._laid_out = header.type_names(abis), partial(header.structs, abis)
            # One that is written there and yet not defined gets libclang's reason.
            known = {own.rpartition("::")[2] for own in self._structs}.union(self._structs)
            self._structs += [
                struct
                for struct in set(bind.values()) - known
                if re.search(rf"(struct|class|union|}})\s*\b{re.escape(struct)}\b", text)
            ]
        else:
            types, table = read_table(lines, start, source.name)
            big = abis[0] not in USUAL and Header(source.path, "", {}).big_endian(abis[0])
            self._structs = list(table)
            self._laid_out = lambda bind: Layout(
                tuple(types), {name: table[struct] for name, struct in bind.items()}, big
            )
        if not self._structs:
            raise InputError(
                f"{source.name} has no C struct, and no header 'offset,size,name,type'"
            )

    def bound(self, names: Collection[str]) -> Layout:
        """`names` are the guards and regions of the logs. One binds by itself to its namesake."""
        # `Player` stands for `Game::Player`, unless it could also mean another.
        meanings = defaultdict(list)
        for struct in self._structs:
            meanings[struct.rpartition("::")[2]].append(struct)
        full = {short: found[0] for short, found in meanings.items() if len(found) == 1}
        full |= {struct: struct for struct in self._structs}
        for name, struct in self._bind.items():
            if name not in names:
                raise UsageError(
                    f"--bind: no guard or region is named {name!r}{did_you_mean(name, names)}"
                )
            if struct not in full:
                hint = did_you_mean(struct, self._structs)
                raise UsageError(f"--bind: {self._name} does not define {struct!r}{hint}")
        by_name = {struct.casefold(): struct for struct in full}
        bind = self._bind or {n: by_name[n.casefold()] for n in names if n.casefold() in by_name}
        if not bind:
            raise UsageError(
                f"--layout needs --bind NAME=STRUCT: the logs have {listing(list(names))}, "
                f"and {self._name} has {listing(self._structs)}"
            )
        return self._laid_out({name: full[struct] for name, struct in bind.items()})
