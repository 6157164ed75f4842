"""Calls a port in a shared library with what a captured call started from."""

import ctypes
import os
import struct
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Unpack

from detlab.capture.request import Item
from detlab.capture.values import ENCODINGS, Part, code_of, parts_of, tag_of, text_of
from detlab.core.errors import InputError, UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.layouts.declarations import Value, declare
from detlab.layouts.layout import Layout, Type
from detlab.layouts.options import HeaderOptions
from detlab.traces.api import read_trace
from detlab.traces.result.trace import Trace

_WORD = ctypes.sizeof(ctypes.c_void_p)
_HOST = f"{'win' if sys.platform == 'win32' else 'linux'}{8 * _WORD}"
_ROOM_AFTER_TEXT = 1 << 16
_CTYPES: dict[str, Any] = {"f": ctypes.c_float, "d": ctypes.c_double}
for _code, _bits in zip("bhiq", (8, 16, 32, 64), strict=True):
    _CTYPES[_code] = getattr(ctypes, f"c_int{_bits}")
    _CTYPES[_code.upper()] = getattr(ctypes, f"c_uint{_bits}")


def native_port(
    golden: PathLike | Trace,
    library: PathLike,
    *,
    header: PathLike | None = None,
    **options: Unpack[HeaderOptions],
) -> dict[str, Callable[[Any], Any]]:
    """The functions of a shared library, ready for `record.write_impl` to replay a captured log.

    - `golden`: a log of `capture_trace`, which holds the prototypes.
    - `library`: the port. It exports the hooks that it has, and their global regions, by name.
    - `header` and `**options`: as for `capture_trace`. Structs are laid out anew for this machine.

    >>> port = dl.native_port("a.jsonl", "port.so", header="game.h")  # doctest: +SKIP
    >>> dl.replay("a.jsonl", dl.record.write_impl("a.jsonl", "impl.jsonl", port))  # doctest: +SKIP
    >>> dl.native_port(dl.demo_data() / "compare.jsonl.gz", "port.so")
    Traceback (most recent call last):
    detlab.core.errors.InputError: the golden log has no prototypes...
    """
    trace = golden if isinstance(golden, Trace) else read_trace(golden)
    try:
        captured = trace.meta["capture"]["hooks"]
        hooks = {
            name: (
                Item.parse(own["prototype"]),
                {key: _Region.of(key, region) for key, region in own["regions"].items()},
            )
            for name, own in captured.items()
        }
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InputError(
            "the golden log has no prototypes, since detlab did not capture it"
        ) from None
    source = Source.of(library)
    loaded = _loaded(source)
    called = set(trace.evidence.hooks)
    hooks = {name: own for name, own in hooks.items() if name in called and hasattr(loaded, name)}
    if not hooks:
        raise UsageError(f"{source.name} exports none of the hooks {', '.join(sorted(called))}")
    items = [f for f, _ in hooks.values()]
    items += [r.item for _, regions in hooks.values() for r in regions.values() if r.item]
    layout = declare([item.declaration for item in items], header, _HOST, options)
    return {name: _Function(loaded, layout, *own) for name, own in hooks.items()}


def _loaded(library: Source) -> ctypes.CDLL:
    """A copy. A process loads a path only once, so a notebook would test the earlier build."""
    assert library.path is not None
    folder = library.path.parent
    with os_errors("load", library.name), ExitStack() as stack:
        # The libraries that it needs may lie beside it.
        beside = sys.platform != "win32" and os.access(folder, os.W_OK)
        if sys.platform == "win32":
            stack.enter_context(os.add_dll_directory(str(folder)))
        handle, copy = tempfile.mkstemp(library.path.suffix, ".detlab-", folder if beside else None)
        try:
            with open(handle, "wb") as file:
                file.write(library.path.read_bytes())
            return ctypes.CDLL(copy)
        finally:
            with suppress(PermissionError):  # Windows keeps a loaded file
                os.unlink(copy)


class _Region(NamedTuple):
    """As it was in the original. A parameter's own region has no `item`."""

    name: str
    item: Item | None
    size: int
    address: int | None

    @classmethod
    def of(cls, name: str, stored: dict[str, Any]) -> "_Region":
        text, address = stored["declaration"], stored["address"]
        item = Item.parse(text) if text else None
        return cls(name, item, int(stored["size"]), int(address, 16) if address else None)


class _Function:
    def __init__(
        self, library: ctypes.CDLL, layout: Layout, function: Item, regions: dict[str, _Region]
    ) -> None:
        self._layout, self._declared, self._regions = layout, function.declaration, regions
        parameters = {value.name: value for value in self._declared.parameters}
        if not self._declared.is_function:
            raise UsageError(f"give the --header that declares {function.name}")
        self._function = library[function.name]
        self._function.argtypes = [self._ctype(value.type) for value in parameters.values()]
        self._function.restype = self._declared.value and self._ctype(self._declared.value.type)
        self._values: dict[str, Value] = {}
        self._globals: dict[str, int] = {}
        for name, region in regions.items():
            if region.item and not (region.address or region.item.place.module):
                raise UsageError(f"{function.name}: the port needs the whole struct, not {name}")
            raw = Value(name, Type("bytes", region.size, 1))
            value = (region.item.declaration.value or raw) if region.item else parameters[name]
            if not (region.item or value.target):
                raise UsageError(f"{function.name}: give the --header that defines {name}'s type")
            if region.item and not hasattr(library, name):
                raise UsageError(f"the port does not export {name}, a region of {function.name}")
            if region.item:
                self._globals[name] = ctypes.addressof(ctypes.c_char.in_dll(library, name))
            self._values[name] = value

    def _ctype(self, kind: Type) -> Any:
        if kind.kind != "struct":
            return _CTYPES[code_of(kind)]
        leaves = list(self._layout.leaves_of(kind))
        fields = [(f"f{i}", self._ctype(leaf.type)) for i, leaf in enumerate(leaves)]
        made: Any = type("ByValue", (ctypes.Structure,), {"_fields_": fields})
        if [getattr(made, name).offset for name, _ in fields] != [leaf.start for leaf in leaves]:
            raise UsageError(f"ctypes cannot pass a {kind.name} by value")
        return made

    def __call__(self, call: Any) -> Any:
        given = {
            value.name: v for value, v in zip(self._declared.parameters, call.args, strict=True)
        }
        kept: list[Any] = []
        placed = self._place(call.side, given, kept)
        args = []
        for value, ctype in zip(self._declared.parameters, self._function.argtypes, strict=True):
            argument = given[value.name]
            if _is_text(value) and value.target and argument is not None:
                raw = argument.encode(ENCODINGS[value.target.size], "surrogatepass")
                kept.append(ctypes.create_string_buffer(raw, len(raw) + _ROOM_AFTER_TEXT))
                argument = ctypes.addressof(kept[-1])
            elif value.name in placed and value.name not in self._globals:
                argument = placed[value.name][0]
            args.append(ctype.from_buffer_copy(_packed(self._layout, value.type, argument or 0)))
        result = self._function(*args)
        for name, (address, kind) in placed.items():
            if name in self._globals and _is_followed(self._values[name]):
                address = ctypes.c_void_p.from_address(self._globals[name]).value or 0
            raw = ctypes.string_at(address, kind.size) if address else None
            call.side[name] = raw and _plain(self._layout, Part("", kind, 0), raw)
        return self._returned(result)

    def _place(
        self, side: dict[str, Any], given: dict[str, Any], kept: list[Any]
    ) -> dict[str, tuple[int, Type]]:
        """Put each region's `before` in memory. One that lay inside another does so again."""
        placed: dict[str, tuple[int, Type]] = {}
        starts: dict[str, int] = {}
        for name in sorted(
            self._values, key=lambda n: (n not in self._globals, -self._regions[n].size)
        ):
            value, before, address = self._values[name], side.get(name), 0
            kind = value.target if value.target and _is_followed(value) else value.type
            if name in self._globals and not _is_followed(value):
                address, starts[name] = self._globals[name], self._regions[name].address or 0
            elif name not in self._globals and before is not None:
                address = self._within(given[name], starts, placed)
                starts[name] = given[name]
            if before is not None and not address:
                kept.append(ctypes.create_string_buffer(kind.size))
                address = ctypes.addressof(kept[-1])
            if before is not None:
                ctypes.memmove(address, _packed(self._layout, kind, before), kind.size)
            if name in self._globals and _is_followed(value):
                ctypes.c_void_p.from_address(self._globals[name]).value = address
            placed[name] = address, kind
        return placed

    def _within(
        self, original: int, starts: dict[str, int], placed: dict[str, tuple[int, Type]]
    ) -> int:
        for name, start in starts.items():
            (address, kind), size = placed[name], self._regions[name].size
            if start <= original < start + size:
                if original > start and kind.size != size:
                    raise UsageError(f"an argument points into {name}, whose layout differs here")
                return address + original - start
        return 0

    def _returned(self, result: Any) -> Any:
        if (value := self._declared.value) is None:
            return None
        if value.target and _is_text(value):
            read = ctypes.string_at if value.target.size == 1 else ctypes.wstring_at
            text = read(result) if result else None
            return text.decode(ENCODINGS[1]) if isinstance(text, bytes) else text
        raw = (
            bytes(result)
            if value.type.kind == "struct"
            else struct.pack(code_of(value.type), result)
        )
        return _plain(self._layout, Part("", value.type, 0), raw.ljust(value.type.size, b"\0"))


def _is_text(value: Value) -> bool:
    return bool(value.target and value.target.role == "char")


def _is_followed(value: Value) -> bool:
    return bool(value.target) and not _is_text(value)


def _plain(layout: Layout, part: Part, raw: bytes) -> Any:
    """As `record.write_impl` gives and takes values."""
    tag, own = tag_of(layout, part.type), raw[part.start : part.start + part.type.size]
    if tag == "struct":
        return {inner.name: _plain(layout, inner, raw) for inner in parts_of(layout, part)}
    if tag == "list":
        return [_plain(layout, inner, raw) for inner in parts_of(layout, part)]
    if tag in ("str", "wstr"):
        return text_of(own, layout.types[part.type.element].size).rstrip("\0")
    number = own if tag == "bytes" else part.leaf.value(raw)
    return bool(number) if tag == "bool" and number in (0, 1) else number


def _packed(layout: Layout, kind: Type, value: Any) -> bytes:
    raw = bytearray(kind.size)

    def put(part: Part, value: Any) -> None:
        tag, leaf = tag_of(layout, part.type), part.leaf
        if tag in ("struct", "list"):
            for i, inner in enumerate(parts_of(layout, part)):
                put(inner, value[inner.name if tag == "struct" else i])
            return
        size = leaf.stop - leaf.start
        if tag in ("str", "wstr"):
            value = value.encode(ENCODINGS[layout.types[part.type.element].size], "surrogatepass")
            value = value.ljust(size, b"\0")
        elif part.type.kind == "float":
            value = struct.pack(code_of(part.type), value)
        elif tag != "bytes":
            bits = (value % (1 << (part.bit_width or 8 * size))) << part.bit_offset
            bits |= int.from_bytes(raw[leaf.start : leaf.stop], "little")
            value = bits.to_bytes(size, "little")
        if len(value) != size:
            raise UsageError(f"{part.name or 'a region'} has another size in the port")
        raw[leaf.start : leaf.stop] = value

    put(Part("", kind, 0), value)
    return bytes(raw)
