"""One parse of a header by libclang, with the well-known names that it lacks supplied."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import CursorKind as Kind

from detlab.core.errors import InputError, UsageError
from detlab.layouts.abi import ALIASES, TARGETS, definition
from detlab.layouts.exports import unflattened

Cursor = Any
RECORDS = (Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL)
TYPEDEFS = (Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_DECL)

# A header goes on after a missing include, and the body of a function moves no field.
_PARSE_OPTIONS = 0x200 | cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
_FLAGS = """
    -nostdinc -ferror-limit=0 -fno-spell-checking -fms-extensions -Wundef -Wno-c++11-narrowing
    -Werror=ignored-pragmas -Werror=unknown-attributes -Werror=implicit-int
    -Werror=missing-declarations
    -D__cppobj= -D__hidden= -D__hex= -D__dec= -D__bitmask= -D__noreturn=
""".split()  # noqa: SIM905
_LANGUAGE_FLAGS = {
    "c": ["-xc", "-std=gnu17"],
    "c++": ["-xc++", "-std=gnu++20", "-fno-access-control"],
}
_PACK_HEADERS = {f"pshpack{n}.h": f"#pragma pack(push, {n})\n" for n in (1, 2, 4, 8)}
_PACK_HEADERS["poppack.h"] = "#pragma pack(pop)\n"
_TARGET_FACTS = """
extern void *detlab_pointer;
extern char detlab_big_endian[1 + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)];
"""
_MOST_PASSES = 6

_MISSING = re.compile(r"'(.*)' file not found")
_SYSTEM_HEADER = re.compile(
    r"\w+|sys/.*|(std\w+|assert|ctype|errno|fcntl|float|inttypes|limits|locale|malloc|math|memory"
    r"|pthread|setjmp|signal|strings?|time|uchar|unistd|wchar|wctype|win(dows|def|nt))\.h",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"unknown type name '([\w$]+)'")
_NOT_IN_STD = re.compile(r"no (template|type) named '(\w+)' in namespace 'std'")
_STD = "template <class T, __SIZE_TYPE__ N> struct array { T elems[N]; };" + "".join(
    f"typedef {own} {name};" for name, own in ALIASES.items() if re.fullmatch(r"[^cw].*_t", name)
)
_UNDEFINED_LIMIT = re.compile(r"'\w*(_MAX|_MIN|_BIT|ENDIAN|BYTE_ORDER|WORDSIZE)' is not defined")
PACKING_MACRO = re.compile(r"\s*[A-Z_]*PACK(ED)?(?![A-Za-z])")
_ONLY_CPP = re.compile(r"\s*((using|namespace|template|class|virtual)\b\s*[\w<]|struct \w+\s*:)")
_CPP_KEYWORD = re.compile(r"bool|true|false|w?char\d*_t|alignas|static_assert")
# Projects give these names other sizes, as a header that was not found may have done.
_OFTEN_REDEFINED = ("BOOL", "word", "sword", "ulong")


class Fault(NamedTuple):
    file: str
    offset: int
    line: int
    message: str

    def error(self) -> InputError:
        return InputError(unflattened(f"{Path(self.file).name} line {self.line}: {self.message}"))


def fault_at(place: Any, message: str) -> Fault:
    at = place.location
    return Fault(at.file.name if at.file else "", at.offset, at.line, message)


def kind_of(cursor_or_type: Any) -> Any:
    try:
        return cursor_or_type.kind
    except ValueError:  # the library has kinds that its Python bindings lack
        return Kind.NOT_IMPLEMENTED


class Unit:
    def __init__(
        self, path: Path, text: str, abi: str, language: str, flags: Sequence[str], prelude: str
    ) -> None:
        self.language, self.abi = language, abi
        self._path, self._text, self.supplied = str(path), text, {"": prelude}
        self._own = path.parent / ".detlab"
        target = TARGETS.get(abi, abi)
        self._flags = ["-target", target, *_FLAGS, *_LANGUAGE_FLAGS[language], *flags]
        self._flags += ["-isystem", str(self._own), "-include", str(self._own / "prelude.h")]
        self._flags += [] if "windows" in target else ["-Werror=microsoft-anon-tag"]
        self._files = {self._path: text.encode()}
        for passes in range(1, _MOST_PASSES + 1):
            self._tu = self._parsed("")
            self.declared = _index(self._tu.cursor)
            self.faults = sorted(self._faults())
            if passes == _MOST_PASSES or not (more := self._wanted()):
                break
            self.supplied |= more

    def _parsed(self, more: str) -> Any:
        prelude = "\n".join(self.supplied.values())
        own = {**_PACK_HEADERS, "prelude.h": f"{prelude}\n{_TARGET_FACTS}"}
        files = [(str(self._own / name), text) for name, text in own.items()]
        try:
            return cindex.Index.create().parse(
                self._path, self._flags, [(self._path, self._text + more), *files], _PARSE_OPTIONS
            )
        except cindex.TranslationUnitLoadError:
            raise UsageError(
                f"libclang cannot read {Path(self._path).name} for the target {self.abi!r}"
            ) from None

    def content(self, file: str) -> bytes:
        if file not in self._files:
            self._files[file] = Path(file).read_bytes() if Path(file).is_file() else b""
        return self._files[file]

    def line(self, fault: Fault) -> str:
        text = self.content(fault.file)
        start, stop = text.rfind(b"\n", 0, fault.offset) + 1, text.find(b"\n", fault.offset)
        return text[start : stop if stop >= 0 else None].decode(errors="replace")

    def _faults(self) -> Iterator[Fault]:
        self.missing: list[Fault] = []
        """The project's includes that were not found."""
        for found in self._tu.diagnostics:
            fault = fault_at(found, found.spelling)
            if missing := _MISSING.match(fault.message):
                if not _SYSTEM_HEADER.fullmatch(missing[1]):
                    self.missing.append(fault)
            elif "redefinition of enumerator" in fault.message and "=" in self.line(fault):
                continue  # exports repeat names, and no later value hangs on this one
            elif found.severity >= found.Error or _UNDEFINED_LIMIT.match(fault.message):
                yield fault
                if "redefinition" in fault.message:
                    earlier = (fault_at(note, "") for note in found.children)
                    why = f"it is defined twice, differently (again at line {fault.line})"
                    yield from (
                        first._replace(message=why)
                        for first in earlier
                        if self._body(first) != self._body(fault)
                    )

    def _body(self, fault: Fault) -> list[bytes]:
        text = self.content(fault.file)
        return text[fault.offset : text.find(b"};", fault.offset)].split()

    def _wanted(self) -> dict[str, str]:
        """Declarations for the names that the header uses and lacks."""
        wanted, own = {}, set(self.type_names())
        for fault in self.faults:
            for word in re.findall(r"\w+", f"{self.line(fault)} {fault.message}"):
                doubtful = self.missing and word in _OFTEN_REDEFINED
                keyword = self.language == "c++" and _CPP_KEYWORD.fullmatch(word)
                if not (word in own or doubtful or keyword) and definition(word):
                    wanted[word] = definition(word) or ""
            # A pointer to an incomplete type has a size. Any other use stays an error.
            if (unknown := _UNKNOWN.match(fault.message)) and not PACKING_MACRO.match(unknown[1]):
                wanted.setdefault(unknown[1], f"typedef struct {unknown[1]} {unknown[1]};")
            elif lacking := _NOT_IN_STD.match(fault.message):
                head = "template <class...>" if lacking[1] == "template" else ""
                wanted[f"std::{lacking[2]}"] = f"namespace std {{ {head} struct {lacking[2]}; }}"
            elif self.language == "c++" and "undeclared identifier 'std'" in fault.message:
                wanted["std"] = f"namespace std {{ {_STD} }}"
        return {name: text for name, text in wanted.items() if name not in self.supplied}

    @property
    def big_endian(self) -> bool:
        return bool(self.declared["detlab_big_endian"][0].type.get_size() == 2)

    @property
    def pointer_size(self) -> int:
        return int(self.declared["detlab_pointer"][0].type.get_size())

    @property
    def misread(self) -> bool:
        """Whether this is C++ that was parsed as C."""
        return self.language == "c" and any(_ONLY_CPP.match(self.line(f)) for f in self.faults)

    def files(self) -> list[str]:
        return [self._path, *(found.include.name for found in self._tu.get_includes())]

    def type_names(self) -> list[str]:
        """The structs and typedefs that the header itself defines."""
        return [
            name
            for name, cursors in self.declared.items()
            if any(kind_of(c) in RECORDS + TYPEDEFS for c in cursors) and name not in self.supplied
        ]

    def evaluate(self, expressions: Sequence[tuple[str, str]]) -> list[int | None]:
        """The values of C++ constant expressions, each given with a declaration that it needs."""
        lines = (
            f"namespace detlab_probe{i} {{ {needed} enum {{ value = {expression} }}; }}"
            for i, (needed, expression) in enumerate(expressions)
        )
        tu, first = self._parsed("\n;\n" + "\n".join(lines)), self._text.count("\n") + 3
        faults = (fault_at(found, "") for found in tu.diagnostics if found.severity >= found.Error)
        failed = {fault.line - first for fault in faults if fault.file == self._path}
        values = {
            space.spelling: cursor.enum_value
            for space in list(tu.cursor.get_children())[-len(expressions) :]
            for cursor in space.walk_preorder()
            if kind_of(cursor) == Kind.ENUM_CONSTANT_DECL
        }
        names = (None if i in failed else f"detlab_probe{i}" for i in range(len(expressions)))
        return list(map(values.get, names))


def _index(root: Cursor) -> dict[str, list[Cursor]]:
    """What is declared outside functions, by its full name."""
    found: dict[str, list[Cursor]] = defaultdict(list)

    def visit(parent: Cursor, scope: str) -> None:
        for cursor in parent.get_children():
            kind, name = kind_of(cursor), cursor.spelling
            if kind in (Kind.LINKAGE_SPEC, Kind.UNEXPOSED_DECL):
                visit(cursor, scope)
            elif kind == Kind.NAMESPACE and name != "std":
                visit(cursor, f"{scope}{name}::" if name else scope)
            elif "(" not in name and (kind not in RECORDS or cursor.is_definition()):
                found[unflattened(scope + name)].append(cursor)
                if kind in RECORDS and name:
                    visit_nested(cursor, f"{scope}{name}::")

    def visit_nested(parent: Cursor, scope: str) -> None:
        for cursor in parent.get_children():
            if kind_of(cursor) in RECORDS and cursor.is_definition():
                found[unflattened(scope + cursor.spelling)].append(cursor)
                visit_nested(cursor, f"{scope}{cursor.spelling}::")

    visit(root, "")
    return {name: cursors for name, cursors in found.items() if cursors and "(" not in name}
