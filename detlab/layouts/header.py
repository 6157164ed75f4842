"""A C or C++ header, read in each language and for each ABI that it may be meant for."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from detlab.core.errors import InputError, UsageError
from detlab.layouts.clang_types import Converter
from detlab.layouts.exports import flattened, is_ghidras, respelled
from detlab.layouts.ghidra import ENUM_SIZES, Settler
from detlab.layouts.layout import Layout, placings
from detlab.layouts.options import HeaderOptions, assignments, listed
from detlab.layouts.unit import RECORDS, TYPEDEFS, Cursor, Unit, fault_at, kind_of

Extra = TypeVar("Extra")
Reader = Callable[[Converter], tuple[dict[str, int], Extra]]
"""Converts the types that are wanted and names them. What else it finds is passed on."""

_SUFFIXES = {".c": "c"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"), "c++")


class Header:
    def __init__(self, path: Path, text: str, options: HeaderOptions) -> None:
        self._path, self._ghidras, text = path, is_ghidras(text), respelled(text)
        flat, from_ida = flattened(text), "__cppobj" in text
        self._texts = [flat] if from_ida or flat == text else [text, flat]
        language = options.get("language") or ("c++" if from_ida else _SUFFIXES.get(path.suffix))
        if language not in (None, "c", "c++"):
            raise UsageError("--language must be c or c++")
        self._languages = [language] if language else ["c", "c++"]
        folders = [os.path.expanduser(folder) for folder in listed(options.get("include"))]
        for folder in folders:
            if not os.path.isdir(folder):
                raise UsageError(f"-I: {folder} is not a folder")
        self._flags = [f"-I{folder}" for folder in folders]
        self._flags += [f"-D{macro}" for macro in assignments(options.get("define")) if macro]
        self._pack = options.get("pack")
        if self._pack not in (None, 1, 2, 4, 8, 16):
            raise UsageError("--pack must be 1, 2, 4, 8 or 16")
        self._enum_sizes = _enum_sizes(assignments(options.get("enum_size")))
        if self._enum_sizes and not self._ghidras:
            raise UsageError("--enum-size is for Ghidra's exports: give this enum a base type")
        self._units: dict[tuple[str, int], list[Unit]] = {}

    def _readings(self, abi: str, spelling: int) -> list[Unit]:
        if (abi, spelling) not in self._units:
            prelude = f"#pragma pack({self._pack})" if self._pack else ""
            units = [
                Unit(self._path, self._texts[spelling], abi, language, self._flags, prelude)
                for language in self._languages
            ]
            self._units[abi, spelling] = [unit for unit in units if not unit.misread] or units
        return self._units[abi, spelling]

    def type_names(self, abis: Sequence[str]) -> list[str]:
        names: dict[str, None] = {}
        for abi in abis:
            for spelling in range(len(self._texts)):
                units = self._readings(abi, spelling)
                names |= dict.fromkeys(name for unit in units for name in unit.type_names())
                if not all(unit.faults for unit in units):
                    break
        return list(names)

    def big_endian(self, abi: str) -> bool:
        return self._readings(abi, 0)[0].big_endian

    def structs(self, abis: Sequence[str], bind: Mapping[str, str]) -> Layout:
        """The layout, if every ABI in question gives the same."""

        def read(converter: Converter) -> tuple[dict[str, int], None]:
            found = {name: self._type_named(converter, s) for name, s in bind.items()}
            return {name: converter.code(c.type, c) for name, c in found.items()}, None

        layouts, faults = [], []
        for abi in abis:
            try:
                layouts.append(self.read(abi, read)[0])
            except InputError as error:
                faults.append(error)
        if not layouts:
            raise faults[0]
        if faults or not _agree(layouts):
            raise UsageError(
                f"the layout in {self._path.name} depends on the compiler and on the size of a "
                f"pointer: give --abi, as one of {', '.join(abis)}"
            )
        types, bindings = list(layouts[0].types), {}
        for name, code in layouts[0].bindings.items():
            bindings[name] = len(types)
            types.append(replace(types[code], name=bind[name]))
        return replace(layouts[0], types=tuple(types), bindings=bindings)

    def _type_named(self, converter: Converter, name: str) -> Cursor:
        unit = converter.unit
        found = [c for c in unit.declared.get(name, ()) if kind_of(c) in RECORDS + TYPEDEFS]
        if not found or name in unit.supplied:
            near = [fault for fault in unit.faults if name in unit.line(fault)] or unit.faults
            cause = near[0].error() if near else "it may be under a condition that needs -D"
            raise InputError(f"{self._path.name} does not define {name!r}: {cause}")
        for cursor in found:
            converter.require_sound(cursor)
        if len({cursor.type.get_canonical().spelling for cursor in found}) > 1:
            raise fault_at(found[-1], f"{name!r} is defined twice, differently").error()
        return found[-1]

    def read(self, abi: str, reader: Reader[Extra]) -> tuple[Layout, Extra]:
        """What C and C++ agree on, or what the one of them gives in which it has no error."""
        faults = []
        for spelling in range(len(self._texts)):
            results = []
            for unit in self._readings(abi, spelling):
                try:
                    results.append(self._converted(unit, reader))
                except InputError as error:
                    faults.append((len(unit.faults), error))
            if not _agree(layout for layout, _ in results):
                raise UsageError(
                    f"C and C++ lay out {self._path.name} differently: give --language c or c++"
                )
            if results:
                return results[0]
        raise min(faults, key=lambda fault: fault[0])[1]

    def _converted(self, unit: Unit, reader: Reader[Extra]) -> tuple[Layout, Extra]:
        converter = Converter(unit, check_names=not self._ghidras)
        try:
            bindings, extra = reader(converter)
        except RecursionError:
            raise InputError(f"{self._path.name}: a type is nested too deeply") from None
        converter.place_bases()
        types = converter.types
        if self._ghidras:
            settler = Settler(converter, self._enum_sizes, self._pack)
            bindings = {name: settler.settled(code) for name, code in bindings.items()}
            types = settler.types
        return Layout(tuple(types), bindings, unit.big_endian), extra


def _enum_sizes(given: Iterable[str]) -> dict[str, int]:
    sizes = {}
    for name, _, size in (item.rpartition("=") for item in given):
        if size not in map(str, ENUM_SIZES):
            raise UsageError("--enum-size takes NAME=N, or N for every enum: 1, 2, 4 or 8")
        sizes[name or "*"] = int(size)
    return sizes


def _agree(layouts: Iterable[Layout]) -> bool:
    numbers: dict[Any, int] = {}
    placed = ((placings(layout.types, numbers), layout.bindings) for layout in layouts)
    return len({tuple(known[code] for code in bound.values()) for known, bound in placed}) <= 1
