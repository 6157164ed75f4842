"""Trace format 1, declared once. msgspec's decoder does the validating."""

import re
from binascii import unhexlify
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Raw, Struct

from detlab.judge.types import I64_MAX, I64_MIN, U64_MAX

DECIMAL = re.compile(r"-?[0-9]{1,40}\Z")

Int64 = Annotated[int, Meta(ge=I64_MIN, le=I64_MAX)]
Count = Annotated[int, Meta(ge=0, le=I64_MAX)]
NotFinite = Literal["nan", "inf", "-inf"]
F32_LIMIT = 2.0**128 - 2.0**103
"""From here on, a number rounds to a float32 infinity."""


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Typed(Strict, tag_field="t"):
    """A typed value. Each subclass has `v`, and `n` for its name."""

    t: ClassVar[str]


class Bool(Typed, tag="bool"):
    v: bool
    n: str | None = None


class I8(Typed, tag="i8"):
    v: Annotated[int, Meta(ge=-(2**7), lt=2**7)]
    n: str | None = None


class I16(Typed, tag="i16"):
    v: Annotated[int, Meta(ge=-(2**15), lt=2**15)]
    n: str | None = None


class I32(Typed, tag="i32"):
    v: Annotated[int, Meta(ge=-(2**31), lt=2**31)]
    n: str | None = None


class U8(Typed, tag="u8"):
    v: Annotated[int, Meta(ge=0, lt=2**8)]
    n: str | None = None


class U16(Typed, tag="u16"):
    v: Annotated[int, Meta(ge=0, lt=2**16)]
    n: str | None = None


class U32(Typed, tag="u32"):
    v: Annotated[int, Meta(ge=0, lt=2**32)]
    n: str | None = None


def _decimals_up_to(limit: int) -> str:
    """A pattern for the decimal strings from 0 to `limit`."""
    digits = str(limit)
    lower = [
        f"{digits[:i]}[0-{int(digit) - 1}][0-9]{{{len(digits) - i - 1}}}"
        for i, digit in enumerate(digits)
        if digit != "0"
    ]
    return "|".join([f"[0-9]{{1,{len(digits) - 1}}}", *lower, digits])


_NEGATIVE = f"-(?:{_decimals_up_to(-I64_MIN)})"


# These two are common, and a __post_init__ for each would take a tenth of the reading time. So
# `v` may stay a decimal string: read it with int().
class I64(Typed, tag="i64"):
    v: Int64 | Annotated[str, Meta(pattern=rf"\A(?:{_decimals_up_to(I64_MAX)}|{_NEGATIVE})\Z")]
    n: str | None = None


class Enum(Typed, tag="enum"):
    v: Int64 | Annotated[str, Meta(pattern=rf"\A(?:{_decimals_up_to(U64_MAX)}|{_NEGATIVE})\Z")]
    n: str | None = None
    name: str | None = None
    cls: str | None = None


class U64(Typed, tag="u64"):
    v: int | str
    n: str | None = None

    def __post_init__(self) -> None:
        # msgspec's own bounds stop at int64.
        if type(self.v) is str and DECIMAL.match(self.v):
            self.v = int(self.v)
        if isinstance(self.v, str) or self.v >> 64:
            raise ValueError(f"expected `v` from 0 to {U64_MAX}")


class F32(Typed, tag="f32"):
    v: Annotated[float, Meta(gt=-F32_LIMIT, lt=F32_LIMIT)] | NotFinite
    n: str | None = None


class F64(Typed, tag="f64"):
    v: float | NotFinite
    n: str | None = None


class Str(Typed, tag="str"):
    v: str
    n: str | None = None
    cls: str | None = None


class WStr(Typed, tag="wstr"):
    v: str
    n: str | None = None


class Ptr(Typed, tag="ptr"):
    """`v` is hex text in the file and a number once read. `bulk/roles.py` reads many at once."""

    v: str
    n: str | None = None

    def __post_init__(self) -> None:
        try:
            # int() alone would also take a sign, spaces, underscores and other scripts' digits.
            address = int(self.v, 16) if self.v.isascii() and self.v.isalnum() else -1
            self.v = address  # type: ignore[assignment]
        except ValueError:
            address = -1
        if address >> 64:
            raise ValueError("expected `v` to be a hex pointer of at most 64 bits")


class Null(Typed, tag="null"):
    v: None = None
    n: str | None = None


def _hex(field: str, text: str, digits: int) -> str:
    """In lowercase."""
    try:
        if 2 * len(unhexlify(text)) == digits:
            return text.lower()
    except ValueError:
        pass
    raise ValueError(f"expected `{field}` to be {digits} hex digits")


class Bytes(Typed, tag="bytes"):
    n: Count
    sha256: str
    hex: str | None = None
    head: str | None = None

    def __post_init__(self) -> None:
        self.sha256 = _hex("sha256", self.sha256, 64)
        if self.hex is not None:
            self.hex = _hex("hex", self.hex, 2 * self.n)


class List(Typed, tag="list"):
    v: list["Value"]
    n: str | None = None
    cls: str | None = None


class Set(Typed, tag="set"):
    v: list["Value"]
    n: str | None = None
    cls: str | None = None


class Record(Typed, tag="struct"):
    v: dict[str, "Value"]
    n: str | None = None
    cls: str | None = None


class Json(Typed, tag="json"):
    v: Raw
    n: str | None = None


Value = (
    Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Enum | F32 | F64
    | Str | WStr | Ptr | Null | Bytes | List | Set | Record | Json
)  # fmt: skip

VALUE_TYPES: dict[str, Any] = {str(c.__struct_config__.tag): c for c in Typed.__subclasses__()}
for _tag, _class in VALUE_TYPES.items():
    _class.t = _tag
CLASSED = frozenset({Enum, Str, List, Set, Record})
"""These may name the class of their value in `cls`, which is compared if both sides do."""
INTEGER_TYPES = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "enum")


class Region(Strict):
    after: Value
    before: Value | None = None


class Outputs(Strict):
    ret: Value | None
    side: dict[str, Region]


class Hit(Strict):
    region: str
    off: Count
    len: Count


class Guarded(Strict):
    guards: tuple[str, ...]
    undeclared: list[Hit]
    n: Count

    def __post_init__(self) -> None:
        if self.undeclared:
            if self.n < len(self.undeclared):
                raise ValueError(f"`n` is {self.n}, but {len(self.undeclared)} writes are listed")
            for hit in self.undeclared:
                if hit.region not in self.guards:
                    raise ValueError(f"the hit in {hit.region!r} names no guard")


Mode = Literal["trace", "compare", "replace"]
NO_TICK = I64_MIN
Tick = Annotated[int, Meta(gt=NO_TICK, le=I64_MAX)]
CallId = Annotated[int, Meta(ge=0)]


class Call(Strict):
    ts: Int64
    hook: str
    mode: Mode
    call_id: CallId
    thread: Int64
    args: list[Value]
    ret: Value | None
    side: dict[str, Region]
    depth: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    ours: Outputs | None = None
    diverged: bool | None = None
    diff: list[Raw] | None = None
    coverage: Guarded | None = None
    err: str | None = None
    note: str | None = None
    tick: Tick | None = None
    caller: str | None = None


class Answer(Strict):
    """A record of a replay's IMPL file, which may be a whole call record."""

    call_id: CallId
    ret: Value | None
    side: dict[str, Region]
    ts: Int64 | None = None
    hook: str | None = None
    mode: Mode | None = None
    thread: Int64 | None = None
    args: list[Value] | None = None
    depth: int | None = None
    ours: Outputs | None = None
    diverged: bool | None = None
    diff: list[Raw] | None = None
    coverage: Guarded | None = None
    err: str | None = None
    note: str | None = None
    tick: Tick | None = None
    caller: str | None = None


class BareAnswer(Answer):
    """The spelling of `side` that leaves out `after`."""

    side: dict[str, Value]  # type: ignore[assignment]
