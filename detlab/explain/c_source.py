"""A C header, parsed into its declarations. It is never run through a preprocessor."""

import re
from collections import defaultdict
from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Range

from detlab.errors import InputError

AGGREGATES = ("struct_specifier", "class_specifier", "union_specifier")
TAGGED = (*AGGREGATES, "enum_specifier")

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
# IDA's own words and calling conventions, which do not move a member.
_NOISE = re.compile(
    r"\b__(?:cppobj|hidden|hex|dec|bitmask|fixed\b(?!\()|cdecl|stdcall|thiscall|fastcall)\b"
)
_MSVC_INTEGERS = {"8": "char", "16": "short", "32": "int", "64": "long long"}
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*?)\s*\Z")
_PACK = re.compile(r"pack\s*\((.*)\)")


def text_of(node: Node | None) -> str:
    return " ".join(node.text.decode().split()) if node is not None and node.text else ""


def parse(text: str) -> Node:
    return Parser(Language(tree_sitter_cpp.language())).parse(text.encode()).root_node


def _parse_each(text: str) -> Iterator[Node]:
    """One top-level declaration at a time, so that a faulty one cannot swallow its neighbours."""
    data, parser = text.encode(), Parser(Language(tree_sitter_cpp.language()))
    depth = start = row = 0
    for mark in re.finditer(rb"[{};]|\Z", data):
        depth += {b"{": 1, b"}": -1}.get(mark[0], 0)
        if not mark[0] or (mark[0] == b";" and depth <= 0):
            last_row = row + data.count(b"\n", start, mark.end())
            parser.included_ranges = [Range((row, 0), (last_row + 1, 0), start, mark.end())]
            yield parser.parse(data).root_node
            depth, start, row = 0, mark.end(), last_row


def _first_fault(node: Node) -> Node | None:
    if node.is_error:
        return node
    if node.is_missing:  # the grammar wants a name even for a bit-field that is only padding
        after = node.next_named_sibling
        return None if after and after.type == "bitfield_clause" else node
    faults = (_first_fault(child) for child in node.children if child.has_error)
    return next(filter(None, faults), None)


def inner_declarator(node: Node) -> Node | None:
    if node.type in ("parenthesized_declarator", "reference_declarator", "attributed_declarator"):
        return next(
            (child for child in node.named_children if not child.type.startswith("ms_")), None
        )
    return node.child_by_field_name("declarator")


def declared_name(node: Node) -> str:
    while inner := inner_declarator(node):
        node = inner
    return text_of(node)


class CSource:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.macros: dict[str, str] = {}
        self.packs: list[int | None] = []
        """For each line, the `#pragma pack` in force."""
        self.doubts: list[int | None] = []
        """For each line, the line of a condition that decides its meaning."""
        self.tags: dict[str, list[Node]] = defaultdict(list)
        self.typedefs: dict[str, list[tuple[Node, Node | None]]] = defaultdict(list)
        self.enumerators: dict[str, Node] = {}
        bare = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
        bare = re.sub(r"\b__int(8|16|32|64)\b", lambda found: _MSVC_INTEGERS[found[1]], bare)
        bare = re.sub(
            r"__declspec\s*\(\s*align\b(\s*\(\w+\))\s*\)", r"__attribute__((aligned\1))", bare
        )
        lines = _NOISE.sub("", bare).replace("__unaligned", "__attribute__((packed))").split("\n")
        self.roots = list(_parse_each("\n".join(self._without_directives(lines))))
        self._index()

    def error(self, node: Node, why: str) -> InputError:
        return InputError(f"{self.name} line {node.start_point.row + 1}: {why}")

    def _without_directives(self, lines: list[str]) -> Iterator[str]:
        conditions: list[int | None] = []
        packs: list[int | None] = [None]
        lasting_doubt, continued = None, False
        for number, line in enumerate(lines, 1):
            doubt = next(filter(None, conditions), lasting_doubt)
            found = _DIRECTIVE.match(line)
            word, rest = found.groups() if found else ("", "")
            if word in ("if", "ifdef", "ifndef"):
                following = next((text for text in lines[number : number + 9] if text.strip()), "")
                guard = word == "ifndef" and following.split() in (
                    ["#define", rest],
                    ["#define", rest, "1"],
                )
                conditions.append(None if guard else number)
            elif word in ("else", "elif") and conditions:
                conditions[-1] = number
            elif word == "endif" and conditions:
                conditions.pop()
            elif word == "define" and (macro := re.fullmatch(r"(\w+)\s+(.+)", rest)) and not doubt:
                self.macros[macro[1]] = macro[2]
            elif word == "include" and (found := re.search(r"pshpack(\d+)\.h|poppack\.h", rest)):
                word, rest = "pragma", f"pack(push, {found[1]})" if found[1] else "pack(pop)"
            if word == "pragma" and (pack := _PACK.match(rest)):
                parts = [self.macros.get(part.strip(), part.strip()) for part in pack[1].split(",")]
                if parts[0] == "push":
                    packs.append(packs[-1])
                elif parts[0] == "pop" and len(packs) > 1:
                    packs.pop()
                if parts[-1] in ("1", "2", "4", "8", "16", ""):
                    packs[-1] = int(parts[-1] or 0) or None
                elif parts not in (["push"], ["pop"]):
                    doubt = number
                lasting_doubt = doubt
            self.packs.append(packs[-1])
            self.doubts.append(doubt)
            yield "" if word or continued else line
            continued = bool(word or continued) and line.rstrip().endswith("\\")

    def _index(self) -> None:
        pending = self.roots[::-1]
        while pending:
            node = pending.pop()
            name = text_of(node.child_by_field_name("name"))
            if node.type in TAGGED and name and node.child_by_field_name("body"):
                self.tags[name].append(node)
            elif node.type == "type_definition":
                for declarator in node.children_by_field_name("declarator"):
                    self.typedefs[declared_name(declarator)].append((node, declarator))
            elif node.type == "enumerator":
                self.enumerators[name] = node
            if node.type != "template_declaration":
                pending += reversed(node.named_children)

    def require_sound(self, node: Node) -> None:
        """Refuse a declaration that did not parse cleanly, or that hangs on a condition."""
        first, last = node.start_point.row, node.end_point.row
        if broken := _first_fault(node) or (node.parent and node.parent.is_error and node):
            raise self.error(broken, "this declaration cannot be parsed")
        if doubt := next(filter(None, self.doubts[first : last + 1]), None):
            raise self.error(
                node, f"its layout depends on the directive at line {doubt}; resolve that"
            )
        if len(set(self.packs[first : last + 1])) > 1:
            raise self.error(node, "#pragma pack changes inside this declaration")
