"""Lays out the declarations of a C header under one ABI. Only those that are needed are read."""

import operator
import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from tree_sitter import Node

from detlab.layouts.abi import Abi, Packer, builtin
from detlab.layouts.c_source import (
    AGGREGATES,
    TAGGED,
    CSource,
    declared_name,
    inner_declarator,
    parse,
    text_of,
)
from detlab.layouts.layout import Type

MAX_STRUCT_BYTES = 1 << 40

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "<<": lambda a, b: a << min(b, 128),
    ">>": operator.rshift,
    "|": operator.or_,
    "&": operator.and_,
}
_ATTRIBUTES = (
    "attribute_specifier",
    "ms_declspec_modifier",
    "alignas_qualifier",
    "attribute_declaration",
)
_ATTRIBUTE = re.compile(r"(?:__)?(packed)(?:__)?|(?:__)?align(?:ed|as)?(?:__)?\s*\(\s*(\w+)\s*\)")
_NO_STORAGE = (
    "type_definition",
    "access_specifier",
    "alias_declaration",
    "friend_declaration",
    "function_definition",
    "declaration",
)
_OFFSET_IN_NAME = re.compile(r"field\d*_0x([0-9a-f]+)")


class CLayout:
    def __init__(self, source: CSource, abi: Abi) -> None:
        self.source, self.abi = source, abi
        self.types: list[Type] = []
        self._done: dict[int, int] = {}
        self._open: set[int] = set()
        self._values: dict[int, dict[str, int]] = {}

    def _add(self, kind: Type) -> int:
        self.types.append(kind)
        return len(self.types) - 1

    def named(self, name: str, at: Node, *, tag: bool = False) -> int:
        """`at` is the place to blame."""
        source = self.source
        # Ghidra exports undefined3 as an int, though it takes three bytes.
        own = name in source.typedefs and not name.startswith("undefined")
        if not tag and own:
            declaration, declarator = self._only(
                source.typedefs[name], name, lambda found: found[0]
            )
            return self._once(
                declarator or declaration, lambda: self._typedef(declaration, declarator)
            )
        if not tag and (kind := builtin(name, self.abi)):
            return self._add(kind)
        if name in source.tags:
            return self._specified(self._only(source.tags[name], name, lambda node: node))
        raise source.error(
            at, f"the size of {name!r} is unknown: it has no definition in this file"
        )

    def _only(self, found: list[Any], name: str, node_of: Callable[[Any], Node]) -> Any:
        if len({text_of(node_of(item)) for item in found}) > 1:
            raise self.source.error(node_of(found[-1]), f"{name!r} is defined twice, differently")
        return found[0]

    def _once(self, node: Node, build: Callable[[], int]) -> int:
        if node.id in self._open:
            raise self.source.error(node, "this type contains itself")
        if node.id not in self._done:
            self._open.add(node.id)
            self._done[node.id] = build()
            self._open.remove(node.id)
        return self._done[node.id]

    def _typedef(self, node: Node, declarator: Node | None) -> int:
        self.source.require_sound(node)
        if node.type == "alias_declaration":
            raise self.source.error(node, "write this alias as a typedef")
        if self._attributes(node) != (False, 1):
            raise self.source.error(node, "an attribute on a typedef is not supported")
        return self._declared(node, declarator)

    def _specified(self, node: Node) -> int:
        if node.type not in TAGGED:
            return self.named(text_of(node), node)
        if not node.child_by_field_name("body"):
            return self.named(text_of(node.child_by_field_name("name")), node, tag=True)
        self.source.require_sound(node)
        build = self._aggregate if node.type in AGGREGATES else self._enum
        return self._once(node, lambda: self._add(build(node)))

    def _declared(self, declaration: Node, declarator: Node | None) -> int:
        """The type that a declarator gives its name. What a pointer points to is never needed."""
        steps, code = [], None
        while declarator is not None:
            steps.append(declarator)
            declarator = inner_declarator(declarator)
        pointers = [
            i
            for i, step in enumerate(steps)
            if step.type in ("pointer_declarator", "reference_declarator")
        ]
        if pointers:
            if "__ptr" in text_of(declaration):
                raise self.source.error(declaration, "__ptr32 and __ptr64 are not supported")
            code, steps = (
                self._add(self.abi.scalar("pointer", self.abi.pointer)),
                steps[pointers[-1] :],
            )
        elif specifier := declaration.child_by_field_name("type"):
            code = self._specified(specifier)
        if code is None or any(step.type == "function_declarator" for step in steps):
            raise self.source.error(declaration, "a function has no size")
        for step in steps:
            if step.type == "array_declarator":
                size, element = step.child_by_field_name("size"), self.types[code]
                total = element.size * (self._constant(size, step) if size else 0)
                if not 0 <= total <= MAX_STRUCT_BYTES:
                    raise self.source.error(step, f"an array of {total:,} bytes is out of range")
                code = self._add(Type("array", total, element.align, element=code))
        return code

    def _attributes(self, node: Node) -> tuple[bool, int]:
        """Whether it is packed, and its declared alignment."""
        packed, aligned = False, 1
        for child in node.named_children:
            text = text_of(child)
            if child.type in _ATTRIBUTES or (
                child.type == "type_qualifier" and "align" in text.lower()
            ):
                for found in _ATTRIBUTE.finditer(text.lower()):
                    packed |= bool(found[1])
                    aligned = max(
                        aligned,
                        self._constant_text(text[slice(*found.span(2))], child) if found[2] else 1,
                    )
                rest = _ATTRIBUTE.sub("", text.lower())
                if set(re.findall(r"[a-z]+", rest)) - {
                    "attribute",
                    "declspec",
                    "unused",
                    "novtable",
                }:
                    raise self.source.error(child, f"{text} is not supported")
        return packed, aligned

    def _aggregate(self, node: Node) -> Type:
        source, body = self.source, node.child_by_field_name("body")
        assert body is not None
        packed, aligned = self._attributes(node)
        packer = Packer(
            self.abi, node.type == "union_specifier", source.lines[node.start_point.row].pack
        )
        if re.search(r"\bvirtual\b", text_of(node)):
            raise source.error(node, "virtual members hide a pointer: declare it as a field")
        for clause in (child for child in node.named_children if child.type == "base_class_clause"):
            for base in (
                child for child in clause.named_children if child.type != "access_specifier"
            ):
                kind = self.types[code := self._specified(base)]
                used = max((m.offset + self.types[m.type].size for m in kind.members), default=0)
                padded = used < kind.size or any(m.bit_width for m in kind.members[-1:])
                if not used or (padded and not self.abi.msvc):
                    raise source.error(base, "compilers differ on the size of this base class")
                packer.add("", code, kind, packed=False, aligned=1)
        for member in body.named_children:
            if member.type == "field_declaration":
                self._fields(member, packer, packed)
            elif member.type not in _NO_STORAGE or _is_macro_call(member, node):
                raise source.error(member, "this member cannot be laid out")
        if not packer.members:
            raise source.error(node, "compilers differ on the size of an empty struct")
        return packer.finish(text_of(node.child_by_field_name("name")), aligned)

    def _fields(self, node: Node, packer: Packer, all_packed: bool) -> None:
        if any(text_of(child) == "static" for child in node.children):
            return
        packed, aligned = self._attributes(node)
        packed |= all_packed
        declarators: list[Node | None] = list(node.children_by_field_name("declarator"))
        specifier = node.child_by_field_name("type")
        if not declarators and specifier:
            if specifier.type == "enum_specifier":
                return
            if specifier.type not in AGGREGATES or specifier.child_by_field_name("name"):
                raise self.source.error(node, "compilers differ on a member without a name")
            declarators = [None]
        if len(declarators) > 1 and (packed != all_packed or aligned > 1):
            raise self.source.error(node, "declare a member that has an attribute on its own")
        for declarator in declarators:
            if declarator and _is_method(declarator):
                continue
            name = declared_name(declarator) if declarator else ""
            kind = self.types[code := self._declared(node, declarator)]
            clause = declarator.next_named_sibling if declarator else None
            if clause and clause.type == "bitfield_clause":
                width = self._constant(clause.named_children[0], clause)
                if (
                    kind.kind not in ("signed", "unsigned")
                    or not 0 <= width <= 8 * kind.size
                    or aligned > 1
                ):
                    raise self.source.error(node, "this bit-field cannot be laid out")
                packer.add_bits(name, code, kind, width, packed=packed)
                continue
            offset = packer.add(name, code, kind, packed=packed, aligned=aligned)
            if (stated := _OFFSET_IN_NAME.fullmatch(name)) and int(stated[1], 16) != offset:
                why = f"{name} would lie at 0x{offset:x}: is it packed, or for another --abi?"
                raise self.source.error(node, why)

    def _enum_values(self, body: Node) -> dict[str, int]:
        if body.id not in self._values:
            self.source.require_sound(body)
            values, number = self._values.setdefault(body.id, {}), -1
            for item in (child for child in body.named_children if child.type == "enumerator"):
                given = item.child_by_field_name("value")
                number = self._constant(given, item) if given else number + 1
                values[text_of(item.child_by_field_name("name"))] = number
        return self._values[body.id]

    def _enum(self, node: Node) -> Type:
        body, base = node.child_by_field_name("body"), node.child_by_field_name("base")
        assert body is not None
        values = self._enum_values(body)
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        if not base and (low < -(2**31) or high >= 2**32 or self._attributes(node)[0]):
            raise self.source.error(
                node, "compilers differ on this enum's size: give it a base type"
            )
        kind = (
            self.types[self._specified(base)]
            if base
            else self.abi.scalar("signed" if low < 0 else "unsigned", 4)
        )
        return replace(kind, labels=tuple((number, name) for name, number in values.items()))

    def _constant_text(self, text: str, at: Node) -> int:
        statements = parse(f"({text});").named_children
        if len(statements) != 1 or statements[0].has_error:
            raise self.source.error(at, f"{text!r} is not a constant")
        return self._constant(statements[0].named_children[0], at)

    def _constant(self, node: Node, at: Node) -> int:
        text, parts = text_of(node), node.named_children
        sign = text_of(node.child_by_field_name("operator"))
        try:
            if node.type == "number_literal":
                digits = re.sub(r"(?i)(u|l|i64)+\Z", "", text)
                return int(digits, 8 if re.fullmatch(r"-?0\d+", digits) else 0)
            if node.type == "parenthesized_expression":
                return self._constant(parts[0], at)
            if node.type == "unary_expression" and sign in "+-~":
                value = self._constant(parts[0], at)
                return {"+": value, "-": -value, "~": ~value}[sign]
            if node.type == "binary_expression" and sign in _OPERATORS:
                return _OPERATORS[sign](*(self._constant(part, at) for part in parts))
            if (item := self.source.enumerator(node)) and item.parent:
                return self._enum_values(item.parent)[text]
        except (ValueError, ArithmeticError, KeyError):
            pass
        raise self.source.error(at, f"the value of {text!r} is unknown")


def _is_macro_call(member: Node, aggregate: Node) -> bool:
    """It parses as a constructor, but of another name."""
    declarator = member.child_by_field_name("declarator")
    if member.child_by_field_name("type") or not declarator:
        return False
    called = declarator.child_by_field_name("declarator")
    own = text_of(aggregate.child_by_field_name("name"))
    return (
        called is not None
        and called.type in ("identifier", "field_identifier")
        and text_of(called) != own
    )


def _is_method(declarator: Node) -> bool:
    outer = None
    while inner := inner_declarator(declarator):
        outer, declarator = declarator, inner
    return outer is not None and outer.type == "function_declarator"
