"""A C header, parsed into its declarations."""

import re
from collections import defaultdict
from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Range

from detlab.core.errors import InputError
from detlab.layouts.c_directives import preprocessed

AGGREGATES = ("struct_specifier", "class_specifier", "union_specifier")
TAGGED = (*AGGREGATES, "enum_specifier")

# IDA's own words and calling conventions, which do not move a member.
_NOISE = re.compile(
    r"\b__(?:cppobj|hidden|hex|dec|bitmask|fixed\b(?!\()|cdecl|stdcall|thiscall|fastcall)\b"
)
_MSVC_INTEGERS = {"8": "char", "16": "short", "32": "int", "64": "long long"}
_OWN_WORDS = re.compile(rf"{_NOISE.pattern}|__int(?:8|16|32|64)|__unaligned")
_LAYOUT_WORD = re.compile(r"(?i)(?:\A|_)(?:pack(?:ed)?|align(?:ed)?)(?![a-z])")


def text_of(node: Node | None) -> str:
    return " ".join(node.text.decode().split()) if node is not None and node.text else ""


def parse(text: str) -> Node:
    return Parser(Language(tree_sitter_cpp.language())).parse(text.encode()).root_node


def _respelled(text: str) -> str:
    """Compilers' and tools' own spellings, in those that the grammar knows."""
    text = re.sub(r"\b__int(8|16|32|64)\b", lambda found: _MSVC_INTEGERS[found[1]], text)
    text = re.sub(
        r"__declspec\s*\(\s*align\b(\s*\([\w ]+\))\s*\)", r"__attribute__((aligned\1))", text
    )
    text = re.sub(r"\busing[ \t]+(\w+)\s*=([\w\s:*]+);", r"typedef \2 \1;", text)
    return _NOISE.sub("", text).replace("__unaligned", "__attribute__((packed))")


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


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def _scope(enumerator: Node) -> Node:
    values, enum, *outer = _ancestors(enumerator)
    if any(child.type in ("class", "struct") for child in enum.children):
        return values
    return next((node for node in outer if node.type.endswith("declaration_list")), enum)


def _macro_after(specifier: Node) -> Node | None:
    """What follows a body may parse as a variable, and yet be meant for the type."""
    after, parent = specifier.next_named_sibling, specifier.parent
    if after is None or parent is None or parent.type not in ("declaration", "field_declaration"):
        return None
    name = declared_name(after)
    unusual = name.isupper() or name.startswith("__")
    suspect = unusual and (parent.type == "declaration" or _LAYOUT_WORD.search(name))
    return after if suspect or after.type == "attribute_specifier" else None


class CSource:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.lines = list(preprocessed(text, _OWN_WORDS))
        self.tags: dict[str, list[Node]] = defaultdict(list)
        self.typedefs: dict[str, list[tuple[Node, Node | None]]] = defaultdict(list)
        self._enumerators: dict[str, list[Node]] = defaultdict(list)
        self.roots = list(_parse_each(_respelled("\n".join(line.text for line in self.lines))))
        self._index()

    def error(self, node: Node, why: str) -> InputError:
        return InputError(f"{self.name} line {node.start_point.row + 1}: {why}")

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
            elif node.type == "alias_declaration":
                self.typedefs[name].append((node, None))
            elif node.type == "enumerator":
                self._enumerators[name].append(node)
            if node.type != "template_declaration":
                pending += reversed(node.named_children)

    def enumerator(self, use: Node) -> Node | None:
        """The one that this name means here, if that is certain."""
        scopes = {_scope(item).id: item for item in self._enumerators.get(text_of(use), ())}
        for around in _ancestors(use):
            if around.id in scopes and around.parent:
                return scopes[around.id]
        unscoped = [item for item in scopes.values() if _scope(item) != item.parent]
        return unscoped[0] if len(unscoped) == 1 else None

    def require_sound(self, node: Node) -> None:
        """Refuse a declaration that did not parse cleanly, or that hangs on a condition."""
        first, last = node.start_point.row, node.end_point.row
        around = {outer.type for outer in _ancestors(node)}
        if broken := _first_fault(node) or ("ERROR" in around and node):
            raise self.error(broken, "this declaration cannot be parsed")
        if node.type in TAGGED and (macro := _macro_after(node)):
            raise self.error(
                macro,
                f"{text_of(macro)} may change the layout: define it, or join the attributes",
            )
        if around & {"parameter_list", "argument_list"}:
            raise self.error(node, "it stands inside a macro's arguments, which is not supported")
        follower = node.next_sibling if node.type in TAGGED else None
        end = follower.start_point.row if follower else last
        if doubt := next(filter(None, (line.doubt for line in self.lines[first : end + 1])), None):
            raise self.error(
                node, f"its layout depends on the directive at line {doubt}; resolve that"
            )
        if len({line.pack for line in self.lines[first : last + 1]}) > 1:
            raise self.error(node, "#pragma pack changes inside this declaration")
