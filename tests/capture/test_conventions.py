"""Random prototypes, compiled by gcc, must be captured with the values that were passed."""

import json
import random

import pytest

import detlab as dl

STRUCTS = {
    "Pair": ["float", "float"],
    "Mixed": ["double", "int"],
    "Small": ["short", "signed char"],
    "Odd": ["signed char"] * 3,
    "Both": ["int", "float", "float"],
    "Large": ["long long", "double", "int"],
}
INTEGERS = {"signed char": 8, "unsigned short": 16, "short": 16, "int": 32, "unsigned": 32}
INTEGERS |= {"long long": 64, "unsigned long long": 64}
TYPES = [*INTEGERS, "float", "double", "float", "double"]
NARROW = [kind for kind in TYPES if "long" not in kind]
HEADER = "".join(
    f"typedef struct {{ {' '.join(f'{kind} m{i};' for i, kind in enumerate(kinds))} }} {name};\n"
    for name, kinds in STRUCTS.items()
)


def random_value(rng, kind):
    """As it is written in C, and its type and value as they should be in the log."""
    if kind in STRUCTS:
        members = [random_value(rng, member) for member in STRUCTS[kind]]
        return f"({kind}){{{', '.join(text for text, _ in members)}}}", [v for _, v in members]
    if kind not in INTEGERS:
        number = rng.randint(-999, 999) / 8
        return str(number), ("f32" if kind == "float" else "f64", number)
    bits, signed = INTEGERS[kind], "unsigned" not in kind
    number = rng.getrandbits(bits) - signed * 2 ** (bits - 1)
    return f"{number}{'LL' if signed else 'ULL'}", (f"{'i' if signed else 'u'}{bits}", number)


def logged(value):
    if value["t"] == "struct":
        return list(map(logged, value["v"].values()))
    return value["t"], value["v"] if value["t"][0] == "f" else int(value["v"])


@pytest.mark.parametrize(
    ("bits", "convention", "kinds"),
    [
        ("-m64", "", [*TYPES, *STRUCTS]),
        ("-m64", "ms_abi", [*TYPES, *STRUCTS]),
        ("-m32", "", [*TYPES, *STRUCTS]),
        ("-m32", "stdcall", [*TYPES, *STRUCTS]),
        ("-m32", "fastcall", NARROW),
        ("-m32", "thiscall", NARROW),
        ("-m32", "regparm(3)", NARROW),
    ],
)
def test_arguments_and_results_are_found(build, tmp_path, bits, convention, kinds):
    rng, attribute = random.Random(convention), f"__attribute__(({convention}))"
    hooks, bodies, calls, expected = [], [], [], []
    for i in range(40):
        result, *parameters = rng.choices(kinds, k=rng.randint(2, 16))
        values = [random_value(rng, kind) for kind in (result, *parameters)]
        declared = ", ".join(f"{kind} p{j}" for j, kind in enumerate(parameters))
        hooks.append(f"{attribute} {result} f{i}({declared})")
        bodies.append(f"{hooks[-1]} {{ return {values[0][0]}; }}\n")
        calls.append(f"f{i}({', '.join(text for text, _ in values[1:])});")
        expected.append([value for _, value in values])
    (header := tmp_path / "types.h").write_text(HEADER)
    (source := tmp_path / "calls.c").write_text(
        f"{HEADER}{''.join(bodies)}int main() {{ {' '.join(calls)} }}"
    )
    run = dl.capture_trace(build(source, bits), tmp_path / "a", hook=hooks, header=header)
    found = map(json.loads, run.output.read_text().splitlines()[1:])
    assert [list(map(logged, [call["ret"], *call["args"]])) for call in found] == expected


def test_registers_can_be_named_as_ida_does(build, tmp_path):
    (source := tmp_path / "calls.c").write_text(
        "__attribute__((regparm(2))) short f(char a, int b, int c) { return a + b + c; }\n"
        "int main() { f(-1, 20, 300); }"
    )
    hook = "__int16 __usercall f@<ax>(int b@<edx>, char a@<al>, int c)"
    run = dl.capture_trace(build(source, "-m32"), tmp_path / "a", hook=hook)
    call = json.loads(run.output.read_text().splitlines()[1])
    assert [value["v"] for value in (call["ret"], *call["args"])] == [319, 20, -1, 300]
