"""As much of the C preprocessor as is certain from one file: plain macros and `#pragma pack`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?\*/|//(?:\\\r?\n|[^\n])*", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*?)\s*\Z")
_DEFINITION = re.compile(r"(\w+)(\(?)(.*)")
_WORD = re.compile(r"\b([A-Za-z_]\w*)(\s*\()?")
_PRAGMA = re.compile(r'\s*(?:_Pragma\s*\(\s*"(.*)"|__pragma\s*\((.*?))\s*\)\s*;?\s*\Z')
_PACKING_MACRO = re.compile(r"\s*(?=[A-Z_]*PACK(?![A-Z]))[A-Z_]+\w*\s*\(\w*\)\s*;?\s*\Z")
_PACK = re.compile(r"pack\s*\((.*)\)")
_MOST_EXPANSIONS = 200


class Line(NamedTuple):
    text: str
    pack: int | None
    doubt: int | None
    """The line of a directive that decides its meaning, and that cannot be resolved."""


class _Macro(NamedTuple):
    line: int
    text: str
    takes_arguments: bool
    certain: bool


class _Macros(dict[str, _Macro]):
    def expanded(self, text: str) -> tuple[str, list[_Macro]]:
        """With the macros that had to be left as they stand."""
        left: list[_Macro] = []
        budget = iter(range(_MOST_EXPANSIONS))

        def expand(text: str, within: frozenset[str]) -> str:
            def replacement(word: re.Match[str]) -> str:
                macro = self.get(word[1])
                if not macro or word[1] in within or (macro.takes_arguments and not word[2]):
                    return word[0]
                if macro.takes_arguments or not macro.certain or next(budget, None) is None:
                    left.append(macro)
                    return word[0]
                return f" {expand(macro.text, within | {word[1]})} {word[2] or ''}"

            return _WORD.sub(replacement, text)

        return expand(text, frozenset()) if self else text, left


def _joined(lines: list[str]) -> list[str]:
    """Each continued line moved up to where it starts, so that line numbers stay."""
    parts: list[list[str]] = []
    start = None
    for line in map(str.rstrip, lines):
        parts.append([])
        start = len(parts) - 1 if start is None else start
        parts[start].append(line.removesuffix("\\"))
        start = start if line.endswith("\\") else None
    return list(map("".join, parts))


def _is_include_guard(lines: list[str], position: int) -> bool:
    tested = re.fullmatch(r"\s*#\s*if(?:ndef|\s*!\s*defined)[\s(]+(\w+)[\s)]*", lines[position])
    later = (lines[i] for i in range(position + 1, len(lines)))
    following = next((line for line in later if line.strip()), "")
    return bool(tested and re.fullmatch(rf"\s*#\s*define\s+{tested[1]}(\s+1)?\s*", following))


def _apply_pack(arguments: str, packs: list[int | None]) -> bool:
    """Whether it was understood."""
    parts = [part.strip() for part in arguments.split(",")]
    if parts[0] == "push":
        packs.append(packs[-1])
    elif parts[0] == "pop" and len(packs) > 1:
        packs.pop()
    if sized := parts[-1] in ("1", "2", "4", "8", "16", ""):
        packs[-1] = int(parts[-1] or 0) or None
    return sized or parts in (["push"], ["pop"])


def preprocessed(text: str, known: re.Pattern[str]) -> Iterator[Line]:
    """One for each line of the text, without comments and directives.

    A `#define` of a `known` word only makes up for a compiler that lacks it, and is passed over.
    """
    lines = _joined(_COMMENT.sub(lambda c: " " + "\n" * c[0].count("\n"), text).split("\n"))
    macros, lasting_doubt = _Macros(), None
    conditions: list[int | None] = []
    packs: list[int | None] = [None]
    for number, line in enumerate(lines, 1):
        doubt = next(filter(None, conditions), lasting_doubt)
        word, rest = found.groups() if (found := _DIRECTIVE.match(line)) else ("", "")
        if not word:
            line, left = macros.expanded(line)
            doubt = doubt or next((macro.line for macro in left), None)
            if found := _PRAGMA.match(line):
                word, rest = "pragma", (found[1] or found[2] or "").strip()
            elif _PACKING_MACRO.match(line) or any(
                re.search(r"\b_[_P]p?ragma\b.*pack", t) for t in (line, *(m.text for m in left))
            ):
                doubt = lasting_doubt = doubt or number
        elif word in ("if", "ifdef", "ifndef"):
            conditions.append(None if _is_include_guard(lines, number - 1) else number)
        elif word in ("else", "elif") and conditions:
            conditions[-1] = number
        elif word == "endif" and conditions:
            conditions.pop()
        elif word == "define" and known.fullmatch(rest.partition(" ")[0]):
            pass
        elif word == "undef" and not doubt:
            macros.pop(rest, None)
        elif word in ("define", "undef") and (found := _DEFINITION.match(rest)):
            # Whichever branch is taken, a pragma in it must be noticed.
            other = macros[found[1]].text if doubt and found[1] in macros else ""
            macros[found[1]] = _Macro(number, found[3] + other[-200:], bool(found[2]), not doubt)
        elif word == "include" and (found := re.search(r"pshpack(\d+)\.h|poppack\.h", rest)):
            word, rest = "pragma", f"pack(push, {found[1]})" if found[1] else "pack(pop)"
        if word == "pragma" and (pack := _PACK.match(rest)):
            understood = _apply_pack(macros.expanded(pack[1])[0], packs)
            doubt = lasting_doubt = doubt if understood else number
        yield Line("" if word else line, packs[-1], doubt)
