"""Where x86 calling conventions put arguments and results."""

from enum import IntEnum
from typing import NamedTuple

from detlab.core.errors import UsageError
from detlab.layouts.declarations import Declaration
from detlab.layouts.layout import Layout, Type


class Base(IntEnum):
    CPU, XMM, STACK, ADDRESS, X87 = range(5)


class Slot(NamedTuple):
    base: Base
    offset: int
    size: int


class Passing(NamedTuple):
    slots: list[Slot]
    """The pieces of the value, or with `indirect` the one that holds its address."""
    indirect: bool = False


# In the order of Frida's GumCpuContext.
_REGISTERS = {
    4: "eip edi esi ebp esp ebx edx ecx eax".split(),  # noqa: SIM905
    8: "rip r15 r14 r13 r12 r11 r10 r9 r8 rdi rsi rbp rsp rbx rdx rcx rax".split(),  # noqa: SIM905
}
_FIRST_IN_32_BITS = {"fastcall": ["ecx", "edx"], "thiscall": ["ecx"]}
_FIRST_IN_32_BITS |= {f"regparm{n}": ["eax", "edx", "ecx"][:n] for n in (1, 2, 3)}
_WHOLE = (1, 2, 4, 8)


def passings(
    function: Declaration, layout: Layout, word: int, windows: bool
) -> tuple[list[Passing], Passing | None]:
    """For each parameter, and for the result."""
    for value in filter(None, (function.value, *function.parameters)):
        if value.type.kind == "bytes":
            raise UsageError(f"{function.name}: the type of {value.name} cannot be passed by value")
    frame = _Frame(function, layout, word, windows)
    if word == 4:
        return frame.x86()
    microsoft = function.convention == "win64" or (windows and function.convention != "sysv")
    return frame.win64() if microsoft else frame.sysv()


class _Frame:
    def __init__(self, function: Declaration, layout: Layout, word: int, windows: bool) -> None:
        self._function, self._layout, self._word, self._windows = function, layout, word, windows
        self._result = function.value.type if function.value else None
        self._stack = word  # past the return address
        # A method of MSVC's returns every struct through a pointer, which comes after `this`.
        method = "::" in function.name or function.convention == "thiscall"
        if windows and method and self._result and self._result.kind == "struct":
            raise self._unsettled("its result", "declare the hidden pointer as a parameter")

    def _unsettled(self, what: str, advice: str) -> UsageError:
        return UsageError(f"{self._function.name}: compilers differ on {what}, so {advice}")

    def _in(self, names: list[str], size: int) -> Passing:
        """Spread over these registers, a word in each. One xmm register takes a whole float."""
        slots, known = [], _REGISTERS[self._word]
        for name in names:
            if name.startswith("xmm") and name[3:] in map(str, range(2 * self._word)):
                slots.append(Slot(Base.XMM, 16 * int(name[3:]), min(size, 8)))
            elif name in known:
                slots.append(Slot(Base.CPU, self._word * known.index(name), min(size, self._word)))
            if not (size := size - sum(slot.size for slot in slots[-1:])):
                return Passing(slots)
        raise UsageError(f"{self._function.name}: no value of its size fits in {':'.join(names)}")

    def _stated(self, name: str, kind: Type) -> Passing | None:
        """In the register that the prototype names, which may be a low part such as `al`."""
        if (given := self._function.registers.get(name)) is None:
            return None
        if given == "st0" and self._word == 4 and kind.kind == "float":
            return Passing([Slot(Base.X87, 0, kind.size)])
        for whole in _REGISTERS[self._word]:
            stem = whole[1:]
            parts = (
                f"{whole}d",
                f"{whole}w",
                f"{whole}b",
                f"e{stem}",
                stem,
                f"{stem.rstrip('x')}l",
            )
            given = whole if given in parts else given
        return self._in([given], kind.size)

    def _on_stack(self, size: int, align: int = 1) -> Passing:
        self._stack += -(self._stack - self._word) % max(align, self._word)
        self._stack += size
        return Passing([Slot(Base.STACK, self._stack - size, size)])

    def _behind(self, register: str) -> Passing:
        return Passing(self._in([register], self._word).slots, indirect=True)

    def x86(self) -> tuple[list[Passing], Passing | None]:
        free = list(_FIRST_IN_32_BITS.get(self._function.convention, ()))
        kind, result = self._result, None
        if kind and not (result := self._stated(self._function.name, kind)):
            if kind.kind == "float":
                result = Passing([Slot(Base.X87, 0, kind.size)])
            elif kind.kind != "struct" or (self._windows and kind.size in _WHOLE):
                result = self._in(["eax", "edx"], kind.size)
            elif free:
                raise self._unsettled("its result", "declare the hidden pointer as a parameter")
            else:
                result, _ = self._behind("eax"), self._on_stack(4)
        found = []
        for name, kind, *_ in self._function.parameters:
            if stated := self._stated(name, kind):
                found.append(stated)
            elif not free or kind.kind == "float":
                found.append(self._on_stack(kind.size))
            elif kind.size <= 4 and kind.kind != "struct":
                found.append(self._in([free.pop(0)], kind.size))
            else:
                raise self._unsettled(name, "declare it __cdecl, and each register as name@<ecx>")
        return found, result

    def win64(self) -> tuple[list[Passing], Passing | None]:
        kind, result, position = self._result, None, 0
        if kind and not (result := self._stated(self._function.name, kind)):
            if kind.size in _WHOLE:
                result = self._in(["xmm0" if kind.kind == "float" else "rax"], kind.size)
            else:
                result, position = self._behind("rax"), 1
        self._stack += 32  # room that the caller leaves for the four registers
        found = []
        for i, (name, kind, *_) in enumerate(self._function.parameters, position):
            size = kind.size if kind.size in _WHOLE else 8
            register = f"xmm{i}" if kind.kind == "float" else ("rcx", "rdx", "r8", "r9")[i % 4]
            passing = self._stated(name, kind)
            passing = passing or (self._in([register], size) if i < 4 else self._on_stack(size))
            found.append(passing._replace(indirect=kind.size not in _WHOLE))
        return found, result

    def sysv(self) -> tuple[list[Passing], Passing | None]:
        free = {
            False: ["rdi", "rsi", "rdx", "rcx", "r8", "r9"],
            True: [f"xmm{i}" for i in range(8)],
        }
        kind, result = self._result, None
        if kind and not (result := self._stated(self._function.name, kind)):
            result = self._taken(kind, {False: ["rax", "rdx"], True: ["xmm0", "xmm1"]})
            if result is None:
                result, _ = self._behind("rax"), free[False].pop(0)
        found = [
            self._stated(name, kind)
            or self._taken(kind, free)
            or self._on_stack(kind.size, kind.align)
            for name, kind, *_ in self._function.parameters
        ]
        return found, result

    def _taken(self, kind: Type, free: dict[bool, list[str]]) -> Passing | None:
        """Each 8 bytes take a register, of the float kind if they hold only floats."""
        leaves = list(self._layout.leaves_of(kind)) if kind.size <= 16 else []
        if not leaves or any(not f.bit_width and f.start % f.type.size for f in leaves):
            return None
        words = [
            [f for f in leaves if f.start < at + 8 and at < f.stop] for at in range(0, kind.size, 8)
        ]
        if not all(words) or any(leaf.type.kind == "bytes" for leaf in leaves):
            raise self._unsettled(kind.name, "it cannot be passed by value")
        floats = [all(leaf.type.kind == "float" for leaf in word) for word in words]
        if any(floats.count(which) > len(names) for which, names in free.items()):
            return None
        return self._in([free[which].pop(0) for which in floats], kind.size)
