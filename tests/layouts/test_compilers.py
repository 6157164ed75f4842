"""Random structs and classes, laid out by detlab and by real compilers."""

import random
import re
import shutil
import subprocess

import pytest

import detlab as dl
from detlab.layouts.layout_file import LayoutFile

COMPILERS = [
    ("linux64", "gcc -m64"),
    ("linux32", "gcc -m32"),
    ("win32", "gcc -m32 -mms-bitfields -malign-double"),
    ("win64", "x86_64-w64-mingw32-gcc"),
    ("win32", "clang -target i686-pc-windows-msvc"),
    ("win64", "clang -target x86_64-pc-windows-msvc"),
]
WHOLE = {"char": 8, "unsigned short": 16, "int": 32, "unsigned long long": 64}


def random_header(rng):
    """Structs S0, S1 ..., and each one's plain members and bit-fields."""
    text, structs = "#define N 3\nenum Mood { CALM, ANGRY = 1 << 1, LAST };\n", []
    for number in range(25):
        members, plain, bits = [], [], []
        is_union, pack = rng.random() < 0.15, rng.choice([None, None, 1, 2, 4])
        for name in (f"m{i}" for i in range(rng.randint(1, 7))):
            if not is_union and rng.random() < 0.3:
                kind = rng.choice(list(WHOLE))
                gap = rng.choice(["", "", "", f"{kind} : 3;", f"{kind} : 0;"])
                members.append(f"{gap} {kind} {name} : {rng.randint(1, WHOLE[kind])};")
                bits.append(name)
                continue
            kind = rng.choice(
                [*WHOLE, "float", "double", "enum Mood", *(f"S{i}" for i in range(number)[-3:])]
            )
            form = rng.choice(
                ["{}", "{}", "{}[N]", "*{}", "{}[2][LAST]", "(*{})(int)", "*{}[N + 1]", "(*{})[5]"]
            )
            declared = f"{kind} {form.format(name)};"
            members.append(
                f"union {{ {declared} char u{name}; }};" if rng.random() < 0.1 else declared
            )
            plain.append(name)
        body = f"typedef {'union' if is_union else 'struct'} {{ {' '.join(members)} }} S{number};\n"
        text += f"#pragma pack(push, {pack})\n{body}#pragma pack(pop)\n" if pack else body
        structs.append((f"S{number}", plain, bits))
    return text, structs


def member_places(layout, code, base=0):
    for member in layout.types[code].members:
        if member.name:
            yield member.name, 8 * (base + member.offset) + member.bit_offset
        else:
            yield from member_places(layout, member.type, base + member.offset)


@pytest.mark.parametrize(("abi", "compiler"), COMPILERS)
@pytest.mark.parametrize("seed", range(4))
def test_offsets_equal_the_compilers(tmp_path, abi, compiler, seed):
    text, structs = random_header(random.Random(seed))
    (header := tmp_path / "types.h").write_text(text)
    layout = LayoutFile(header, {name: name for name, *_ in structs}, abi).bound(
        [s[0] for s in structs]
    )
    checks, expected = ['#include "types.h"'], {}
    for name, plain, bits in structs:
        size = layout.types[layout.bindings[name]].size
        places = dict(member_places(layout, layout.bindings[name]))
        checks.append(f'_Static_assert(sizeof({name}) == {size}, "{name}");')
        checks += [
            f'_Static_assert(__builtin_offsetof({name}, {m}) * 8 == {places[m]}, "{name}.{m}");'
            for m in plain
        ]
        checks += [f"{name} {name}_{m} = {{ .{m} = 1 }};" for m in bits]
        expected |= {f"{name}_{m}": places[m] for m in bits}
    (source := tmp_path / "check.c").write_text("\n".join(checks))
    assembly = compiled(compiler, "-S", "-o", "-", source)
    assert {symbol: first_set_bit(assembly, symbol) for symbol in expected} == expected


def compiled(compiler, *arguments):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    run = subprocess.run([*compiler.split(), "-w", *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def first_set_bit(assembly, symbol):
    position, sizes = 0, {"byte": 1, "value": 2, "word": 2, "short": 2, "long": 4, "quad": 8}
    for word, number in re.findall(r"\.(\w+)\s+(-?\w+)", re.split(f"\n_?{symbol}:", assembly)[1]):
        if word not in ("zero", "space") and (value := int(number, 0)):
            return position + (value & -value).bit_length() - 1
        position += 8 * (sizes.get(word) or int(number))
    return None


def random_classes(rng, virtual_bases=True):
    """Classes C0, C1 ..., none of which reaches a base twice, and the fields of each."""
    text, fields, ancestors = "", {}, {}
    for name in (f"C{number}" for number in range(12)):
        bases, ancestors[name], fields[name] = [], {name}, []
        for base in rng.sample(list(fields)[:-1], min(rng.randint(0, 2), len(fields) - 1)):
            if not ancestors[name] & ancestors[base]:
                bases.append("virtual " * (virtual_bases and rng.random() < 0.2) + base)
                ancestors[name] |= ancestors[base]
                fields[name] += fields[base]
        own = [f"{name}_{i}" for i in range(rng.randint(0, 3))]
        body = [f"{rng.choice([*WHOLE, 'double'])} {field};" for field in own]
        body.append(rng.choice(["", "", f"{name}() {{}}", f"virtual void f{name}() {{}}"]))
        aligned = "alignas(16)" * (rng.random() < 0.1)
        text += f"struct {aligned} {name} {':' * bool(bases)} {', '.join(bases)} "
        text += f"{{ {' '.join(body)} }};\n"
        fields[name] += own
    return text, fields


def places(layout, name):
    found = layout.leaves(name, 0, 4096)
    return {(f.name, 8 * f.start + f.bit_offset, f.stop) for f in found if "vptr" not in f.name}


@pytest.mark.parametrize(
    ("abi", "compiler"), [c for c in COMPILERS if c[0][0] == "l" or "msvc" in c[1]]
)
@pytest.mark.parametrize("seed", range(3))
def test_classes_equal_the_compilers(tmp_path, abi, compiler, seed):
    text, fields = random_classes(random.Random(seed))
    (header := tmp_path / "types.h").write_text(text)
    layout = LayoutFile(header, {}, abi).bound(list(fields))
    ours = {path: bit // 8 for name in fields for path, bit, _ in places(layout, name)}
    assert set(ours) == {f"{name}.{field}" for name in fields for field in fields[name]}
    lines = [text, *(f"extern {name} the_{name};" for name in fields)]
    for i, path in enumerate(ours):
        difference = f"(char *)&the_{path} - (char *)&the_{path.partition('.')[0]}"
        lines.append(f'extern "C" int at{i}() {{ return 7000 + ({difference}); }}')
    (source := tmp_path / "check.cpp").write_text("\n".join(lines))
    assembly = compiled(compiler, "-O1", "-S", "-o", "-", source)
    found = [
        re.search(rf"\n_?at{i}:.*\n(?:\s*[.#].*\n)*\s*movl\s+\$(7\d+)", assembly)
        for i in range(len(ours))
    ]
    known = {path: int(at[1]) - 7000 for path, at in zip(ours, found, strict=True) if at}
    # An optimiser may leave a virtual base's offset to be looked up as the program runs.
    assert len(known) > len(ours) / 3
    assert known == {path: ours[path] for path in known}


@pytest.mark.parametrize(
    ("abi", "compiler"),
    [
        ("linux64", "gcc -gdwarf-5"),
        ("linux32", "gcc -m32 -gdwarf-2"),
        ("powerpc64-linux-gnu", "clang -target powerpc64-linux-gnu -gdwarf-4"),
    ],
)
def test_dwarf_gives_what_the_header_does(tmp_path, abi, compiler):
    structs, made = random_header(random.Random(1))
    classes, fields = random_classes(random.Random(1), virtual_bases=False)
    names = [*fields, *(name for name, *_ in made[:8])]
    (header := tmp_path / "types.cpp").write_text(
        structs + classes + "".join(f"{n} the_{n};" for n in names)
    )
    flags = ["-fstandalone-debug", "-c"] if "clang" in compiler else ["-shared", "-fPIC"]
    compiled(compiler, *flags, header, "-o", elf := tmp_path / "game")
    ours, theirs = (LayoutFile(file, {}, abi).bound(names) for file in (header, elf))
    assert [places(ours, name) for name in names] == [places(theirs, name) for name in names]
    assert theirs.big_endian == ("powerpc" in abi)


def test_an_elf_file_that_settles_nothing_is_refused(tmp_path):
    (tmp_path / "a.c").write_text("struct S { int a; } a;")
    (tmp_path / "b.c").write_text("struct S { char c; int a; } b;")
    elf, sources = tmp_path / "game", [tmp_path / "a.c", tmp_path / "b.c"]
    for flag, fragment in (("-s", "no DWARF"), ("-g", "defines 'S' twice")):
        compiled("gcc -shared", flag, *sources, "-o", elf)
        with pytest.raises(dl.InputError, match=fragment):
            LayoutFile(elf, {}, None).bound(["s"])
    elf.write_bytes(elf.read_bytes()[:2000])
    with pytest.raises(dl.InputError, match="cannot read the DWARF"):
        LayoutFile(elf, {}, None)
