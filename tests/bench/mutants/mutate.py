"""Makes every one-token change to a program, and says which fields each change touches."""

import re
from typing import NamedTuple

SWAPS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "&",
    "<<": ">>",
    ">>": "<<",
    "&": "|",
    "|": "&",
    "^": "|",
    "<": "<=",
    ">": ">=",
    "<=": "<",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "&&": "||",
    "||": "&&",
    "+=": "-= =",
    "-=": "+= =",
    "*=": "/=",
    "//=": "*=",
    "|=": "^= =",
    "&=": "|=",
    "^=": "|=",
}
TYPES = {
    "float": "double int",
    "double": "float",
    "int32_t": "int8_t int16_t uint32_t",
    "uint32_t": "uint16_t int32_t",
    "int64_t": "int16_t int32_t",
    "uint64_t": "uint32_t",
    "uint8_t": "int8_t",
    "int8_t": "uint8_t",
    "int": "int8_t",
}
ASSIGNMENT = re.compile(r"\s*(\w+ )?([\w.>\[\]-]+) \S*= ")
FUNCTION = re.compile(r"(?!class)\w+ (\w+)\(.*[{:]$")


class Mutant(NamedTuple):
    operator: str
    line: str
    source: str
    function: str
    touched: frozenset[str]


def changes(line, python):
    """Each change to one line, as the operator's name and the new line."""

    def each(operator, pattern, replacements):
        for match in re.finditer(pattern, line):
            for new in replacements(match[0]):
                yield operator, line[: match.start()] + new + line[match.end() :]

    def floats(text):
        number, suffix = float(text.rstrip("f")), "f" * text.endswith("f")
        return [f"{n!r}{suffix}" for n in (number + 1, number * 2) if n != number]

    yield from each("operator", r"(?<= )\S+(?= )", lambda op: SWAPS.get(op, "").split())
    whole = r"(?<![\w.])(\d+|0x\w+)(?![\w.])"
    yield from each("constant", whole, lambda n: [str(int(n, 0) + d) for d in (1, -1)])
    yield from each("constant", r"\d+\.\d+f?", floats)
    if python:
        yield from each(
            "cast", r"\b(int|round)(?=\()", lambda f: ["int" if f != "int" else "round"]
        )
        yield from each("type", r"c_float", lambda _: ["c_double"])
    else:
        yield from each("type", r"\d+\.\d+f?", lambda n: [n[:-1] if n[-1] == "f" else n + "f"])
        yield from each("type", r"\b\w+\b", lambda name: TYPES.get(name, "").split())
        yield from each("cast", r"\(u?int\d+_t\)", lambda _: [""])
        yield from each("cast", r"\(int\)(?=\()", lambda _: ["(int)round", "(int)ceil"])
    if (assigned := ASSIGNMENT.match(line)) and not assigned[1]:
        yield "dropped", " " * indent(line) + ("pass" if python else ";")


def indent(line):
    return len(line) - len(line.lstrip())


def functions(lines):
    """The numbers of the lines in each function's body."""
    bodies, body = {}, []
    for number, line in enumerate(lines):
        if head := FUNCTION.match(line):
            body = bodies[head[1]] = []
        elif indent(line):
            body.append(number)
    return bodies


def touched(lines, bodies, function, number):
    """The fields that a line writes: itself, or through locals, branches and `draw`."""
    line, later = lines[number], [n for n in bodies[function] if n > number]
    drawn = bodies["draw"] if "draw(" in line else []
    reached = [("draw", n) for n in drawn if "return" not in lines[n]]
    fields = set()
    if line.endswith(("{", ":")):
        outside = (n for n in later if indent(lines[n]) <= indent(line) and "else" not in lines[n])
        end = next(outside, len(lines))
        reached += [(function, n) for n in later if n < end]
    elif "return" in line and function == "draw":
        fields = set().union(
            *(
                touched(lines, bodies, name, n)
                for name, body in bodies.items()
                for n in body
                if "draw(" in lines[n]
            )
        )
    elif "return" in line:
        fields = {"ret"}
    elif assigned := ASSIGNMENT.match(line):
        *owner, name = re.split(r"\.|->", assigned[2].split("[")[0])
        if owner:
            fields = {name}
        else:
            reached += [(function, n) for n in later if re.search(rf"\b{name}\b", lines[n])]
    return fields.union(*(touched(lines, bodies, *place) for place in reached))


def mutants(source, python):
    lines = [re.sub(r"  # .*", "", line) for line in source.splitlines()]
    bodies = functions(lines)
    for function, body in bodies.items():
        for number in body if function != "start" else ():
            fields = frozenset(touched(lines, bodies, function, number))
            for operator, line in changes(lines[number], python):
                changed = "\n".join([*lines[:number], line, *lines[number + 1 :], ""])
                yield Mutant(operator, line.strip(), changed, function, fields)
