import random
import re
import subprocess

import pytest
from logs import blob, call, guarded, judge

import detlab as dl
from detlab.layouts.layout_file import LayoutFile

GCC_FLAGS = {
    "linux64": ["-m64"],
    "linux32": ["-m32"],
    "win32": ["-m32", "-mms-bitfields", "-malign-double"],
    "win64": ["-m64", "-mms-bitfields"],
}
PACKED = "__attribute__((packed))"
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


@pytest.mark.parametrize("abi", GCC_FLAGS)
@pytest.mark.parametrize("seed", range(4))
def test_offsets_equal_gccs(tmp_path, abi, seed):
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
    run = subprocess.run(
        ["gcc", "-w", "-S", "-o", "-", *GCC_FLAGS[abi], source], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert {symbol: first_set_bit(run.stdout, symbol) for symbol in expected} == expected


def first_set_bit(assembly, symbol):
    position, sizes = 0, {"byte": 1, "value": 2, "long": 4, "quad": 8}
    for word, number in re.findall(r"\.(\w+)\s+(-?\w+)", assembly.partition(f"\n{symbol}:")[2]):
        if word != "zero" and (value := int(number, 0)):
            return position + (value & -value).bit_length() - 1
        position += 8 * (int(number) if word == "zero" else sizes[word])
    return None


GHIDRA = """
typedef unsigned char   undefined;
typedef unsigned int    undefined3;
typedef unsigned int    undefined4;
typedef struct ServerPlayer ServerPlayer, *PServerPlayer;
typedef struct EventStorage EventStorage;
struct Unrelated { what is this };
typedef enum Mood { CALM=0, ANGRY=1 } Mood;
struct EventStorage { void *turns[3]; undefined4 field1_0xc; int first; uint next_id; };
struct ServerPlayer {
    undefined field0_0x0; undefined3 field1_0x1; /* padding */
    Mood mood;
    float rate;
    char name[656];
    struct EventStorage events;
};
"""
IDA = """
enum Mood : unsigned __int32 { CALM = 0x0, ANGRY = 0x1, };
struct __cppobj Game::Base { Base_vtbl *__vftable /*VFT*/; };
struct __declspec(align(4)) EventStorage { _DWORD turns[5]; unsigned __int32 next_id; };
struct __cppobj __unaligned ServerPlayer : Game::Base
{
  Mood mood;
  float rate;
  _BYTE gapC[648];
  void (__thiscall *notify)(ServerPlayer *this);
  std::vector<int> *list;
  EventStorage events;
};
"""
TABLE = """Player fields
Offset;Length;DataType;Name
0x4;4;u32;mood
8;4;float;rate
2B0h;4;uint;events.next_id
"""


def with_layout(tmp_path, text, **options):
    (path := tmp_path / "ServerPlayer.txt").write_text(text)
    orig, ours = bytes(8) + b"\0\0\x80\x3f", bytes(4) + b"\1\0\0\0\0\0\xc0\x3f"
    record = call(0, side={"player": (None, blob(orig), blob(ours))}, coverage=guarded((0x2B0, 4)))
    return judge(
        tmp_path, record, layout=path, **{"bind": {"player": "ServerPlayer"}, "abi": "32"} | options
    )


@pytest.mark.parametrize("text", [GHIDRA, IDA, TABLE])
def test_hits_and_bytes_are_shown_by_field(tmp_path, text):
    r = with_layout(tmp_path, text)
    mood = "0 against 1" if text is TABLE else "CALM against ANGRY"
    for result in (r, dl.load(r.to_parquet(tmp_path / "out"))):
        assert result.guard_hits.field.tolist() == ["ServerPlayer.events.next_id"]
        assert (
            result.diffs.detail[0] == f"ServerPlayer.mood: {mood}, ServerPlayer.rate: 1 against 1.5"
        )


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("struct ServerPlayer {\n int a;\n Unknown b;\n};", "line 3: the size of 'Unknown'"),
        ("struct ServerPlayer {\n int a[COUNT];\n};", "line 2: the value of 'COUNT'"),
        ("struct ServerPlayer {\n#ifdef X\n int a;\n#endif\n int b; };", "directive at line 2"),
        ("struct ServerPlayer {\n struct ServerPlayer again; };", "contains itself"),
        ("struct ServerPlayer {\n int a int b; };", "line 2: this declaration cannot be parsed"),
        ("struct ServerPlayer { virtual void f(); int a; };", "virtual"),
        (
            "struct ServerPlayer { char a;\n int field1_0x1; };",
            "line 2: field1_0x1 would lie at 0x4",
        ),
        ("struct ServerPlayer { int a __attribute__((vector_size(16))); };", "not supported"),
        ("struct ServerPlayer { int a; };\nstruct ServerPlayer { char a; };", "line 2: .* twice"),
        ("struct ServerPlayer { char a; double d; };", "give --abi"),
        ("PACK(\nstruct ServerPlayer { char a; int z; }\n);", "line 2: "),
        ("PACK_PUSH(1);\nstruct ServerPlayer { char a; int z; };", "directive at line 1"),
        ("struct ServerPlayer { int a;\nDECLARE_BITMAP(flags, N); };", "line 2: this member"),
        ("struct ServerPlayer { int a;\nDECLARE_VTABLE(); };", "line 2: this member"),
        ("struct ServerPlayer { char a[N * 2]; };", "the value of 'N'"),
        ("struct ServerPlayer { char a; int z; }\nPACKED;", "line 2: PACKED may change"),
        ("struct ServerPlayer { struct { char a; int z; } __packed; };", "__packed may change"),
        (f"struct ServerPlayer {{ int z; }} __attribute__((aligned(8))) {PACKED};", "may change"),
        (f"struct ServerPlayer {{ char a; int b, z {PACKED}; }};", "on its own"),
        ("#if X\n#define P\n#endif\nstruct ServerPlayer { int z; }\nP;", "P may change"),
        ("#define N 4\n#if X\n#define N 8\n#endif\nstruct ServerPlayer { int a[N]; };", "line 3"),
        (
            "#define D(x) virtual void f()\nstruct ServerPlayer { D(S); int a; };",
            "directive at line 1",
        ),
        (
            "#define P(n) __pragma(pack(n))\nP(1);\nstruct ServerPlayer { int a; };",
            "directive at line 1",
        ),
        ("using BOOL = char[3];\nstruct ServerPlayer { BOOL a; };", "line 1: write this alias"),
        (
            "enum {N};\nstruct A { enum {N=2}; };\nstruct ServerPlayer:A { int a[N]; };",
            "empty|value of",
        ),
        ("struct B { int a:3; B(); };\nstruct ServerPlayer : B { char z; };", "differ|give --abi"),
        ("#define A B B\n#define B A A\nstruct ServerPlayer { int a[A]; };", "cannot be parsed"),
        ("offset,size,name,type\n0010,4,a,int", "line 2: the offset"),
        ("offset,size,name,type\n0,2,a,int", "line 2: 'int' does not take 2"),
        ("struct Player { int a; };", "did you mean 'Player'"),
    ],
)
def test_what_cannot_be_laid_out_is_an_error(tmp_path, text, fragment):
    with pytest.raises(dl.DetlabError, match=fragment):
        with_layout(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        (f"#define PACKED {PACKED}\nstruct S {{ char a; int z; }} PACKED;", 1),
        ('_Pragma("pack(push,1)")\nstruct S { char a; int z; };', 1),
        ("#define TIGHT __pragma(pack(push, 1))\nTIGHT\nstruct S { char a; int z; };", 1),
        ("#define N 2\n#pragma pack(N)\nstruct S { char a; int z; };", 2),
        ("#define N 4\nstruct S { char a[N], z; };\n#undef N\n#define N 8", 4),
        ("#define N 1 + \\\n 1\nstruct S { char a[N * 2], z; };", 3),
        ('#if X\nextern "C" {\n#endif\ntypedef struct { int a, z; } S;\n#if X\n}\n#endif', 4),
        ("#ifndef _MSC_VER\n#define __int16 short\n#endif\nstruct S { __int16 a, z; };", 2),
        ("struct S { enum { L, R } text_align; S(); ~S(); operator int(); char z; };", 4),
        ("#if !defined(S_H)" + "\n" * 20 + "# define S_H\nstruct S { int a, z; };\n#endif", 4),
        ("#define BOOL char\nstruct S { BOOL a; char z; };", 1),
        ("#define min(a, b) a\nstruct S { struct { int min; } packet; char z; };", 4),
        ("using word = unsigned int;\nstruct S { word a; char z; };", 4),
        ("struct S { enum {N=4}; char a[N], z; };\nstruct B { enum {N=9}; int x; };", 4),
        ("enum {A, B, N};\nstruct S { int a[N]; char z; };\nenum class U {X, N};", 8),
        ("struct S { char a; // goes on \\\n int b;\n char z; };", 1),
    ],
)
def test_macros_aliases_and_scopes_are_resolved(tmp_path, text, offset):
    (header := tmp_path / "types.h").write_text(text)
    layout = LayoutFile(header, {"s": "S"}, "linux64").bound(["s"])
    assert dict(member_places(layout, layout.bindings["s"]))["z"] == 8 * offset
