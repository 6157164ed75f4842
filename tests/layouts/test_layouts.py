import pytest
from logs import blob, call, guarded, judge

import detlab as dl
from detlab.layouts.layout_file import LayoutFile

PACKED = "__attribute__((packed))"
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
    undefined4 field4_0xc;
    char name[652];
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


def laid_out(folder, text, abi="linux64", struct="S", **options):
    (header := folder / "types.h").write_text(text)
    return LayoutFile(header, {"s": struct}, abi, **options).bound(["s"])


def offsets(layout):
    return {leaf.name.partition(".")[2]: leaf.start for leaf in layout.leaves("s", 0, 1 << 12)}


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("struct S {\n int a;\n Unknown b;\n};", "line 3: the size of 'Unknown'"),
        ("typedef Unknown T;\nstruct S { T a; int b; };", "line 2: the size of 'T'"),
        ("typedef std::map<int, X> T;\nstruct S { T a; int b; };", "line [12]: "),
        ("struct S {\n int a[COUNT];\n};", "line 2: .* 'COUNT'"),
        ("enum { A = UNKNOWN,\n N };\nstruct S { int a[N], z; };", "line 1: .* 'UNKNOWN'"),
        ("struct B { X x; };\nstruct C { B b; };\nstruct S { char a[sizeof(C)]; };", "line"),
        ("struct B { int a int b; };\nstruct S { struct B b; int z; };", "line 1: expected"),
        ("struct S {\n struct S again; };", "line 2: the size of 'S'"),
        ("struct S { char a;\n int field1_0x1; };", "line 2: field1_0x1 would lie at 0x4"),
        ("struct S { int a; };\nstruct S { char a; };", "twice, differently .again at line 2"),
        ("typedef int T;\ntypedef char T;\nstruct S { T a, z; };", "twice"),
        ("struct S { char a; double d; };", "as one of win32, linux32"),
        ("struct E {};\nstruct S { struct E e; int z; };", "C and C.. lay out"),
        ("PACK(\nstruct S { char a; int z; }\n);", "line|no C struct|does not define"),
        ("PACK_PUSH(1);\nstruct A { int a; };\nstruct S { char a; int z; };", "line 1"),
        ("BEGIN_PACKED\nstruct A { int a; };\nstruct S { char a; int z; };", "line 1"),
        ("F(x y)\n#pragma pack(1)\nstruct A { int a; };\nstruct S { char a; int z; };", "line 2"),
        ("#pragma pack(N)\nstruct A { int a; };\nstruct S { char a; int z; };", "line 1"),
        ("struct S { int a;\nDECLARE_BITMAP(flags, N); };", "line 2: "),
        ("struct B { int a; };\nstruct S { B; int z; };", "line 2: |depends on the compiler"),
        ("#ifdef EU\nstruct S { int a; };\n#endif", "needs -D"),
        ("struct S : Unknown { int z; };", "line 1: expected class name"),
        ("struct S { int a;\nDECLARE_VTABLE(); };", "line 2: "),
        ("struct S { char a; int z; }\nPACKED;", "line 2: PACKED may change"),
        ("typedef struct { char a; int z; } S\nALIGNED(8);", "does not define"),
        ("struct S { struct { char a; int z; } __packed; };", "__packed may change"),
        ('struct __attribute__((scalar_storage_order("big-endian"))) S { int a; };', "unknown"),
        ('#include "config.h"\n#ifdef BIG\n#endif\nstruct S { int a; };', "line 1: 'config.h'"),
        ('#include "push_pack.h"\nstruct S { char a; int z; };', "line 1: 'push_pack.h'"),
        ('#include "types2.h"\nstruct S { BOOL a; int z; };', "'BOOL' .*'types2.h' file not"),
        ("#if __BYTE_ORDER == __BIG_ENDIAN\n#endif\nstruct S { int a; };", "line 1: '__B"),
        ("#error wrong platform\nint x;\nstruct S { int a; };", "line 1: wrong platform"),
        ("struct S { int a; };\nint x;\nstatic_assert(sizeof(struct S) == 8);", "line 3: static"),
        ("offset,size,name,type\n0010,4,a,int", "line 2: the offset"),
        ("offset,size,name,type\n0,2,a,int", "line 2: 'int' does not take 2"),
        ("struct s { int a; };", "does not define 'S'.* 's'"),
    ],
)
def test_what_cannot_be_laid_out_is_an_error(tmp_path, text, fragment):
    with pytest.raises(dl.DetlabError, match=fragment):
        laid_out(tmp_path, text, "32")


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        (f"#define PACKED {PACKED}\nstruct S {{ char a; int z; }} PACKED;", 1),
        ('_Pragma("pack(push,1)")\nstruct S { char a; int z; };', 1),
        ("#define P(n) __pragma(pack(n))\nP(1)\nstruct S { char a; int z; };", 1),
        ("#include <pshpack2.h>\nstruct S { char a; int z; };\n#include <poppack.h>", 2),
        ("#define N 4\nstruct S { char a[N], z; };\n#undef N\n#define N 8", 4),
        ('#if X\nextern "C" {\n#endif\ntypedef struct { int a, z; } S;\n#if X\n}\n#endif', 4),
        ("#ifndef _MSC_VER\n#define __int16 short\n#endif\nstruct S { __int16 a, z; };", 2),
        ("struct S { enum { L, R } text_align; S(); ~S(); operator int(); char z; };", 4),
        ('#ifndef S_H\n#define S_H\n#include "absent.h"\nstruct S { int a, z; };\n#endif', 4),
        ("#include <windows.h>\n#ifdef X\n#endif\nstruct S { DWORD (*f)(WORD); BYTE z; };", 8),
        ("#include <stdint.h>\n#if UINTPTR_MAX > 65535\nstruct S { uint16_t a, z; };\n#endif", 2),
        ("#include <cstdint>\nstruct S { std::array<std::uint16_t, 3> a; bool z; };", 6),
        ("struct S { std::string name() const; std::vector<int> *v; Other *o; char z; };", 16),
        ("#define BOOL char\nstruct S { BOOL a; char z; };", 1),
        ("typedef unsigned char bool;\nstruct S { bool class, new, z; };", 2),
        ("using word = unsigned int;\nstruct S { word a; char z; };", 4),
        ("enum {A, B, N};\nstruct S { int a[N]; char z; };\nenum class U {X, N};", 8),
        ("struct Broken { what is this };\nstruct S { struct Broken *b; char z; };", 8),
        ("struct S { int a, z; };\nstruct S { int a, z; };", 4),
        ("namespace game { class S { int a; virtual ~S(); int z; }; }", 12),
        (
            "template <class T> struct V { T x, y; };\nstruct S : V<short> { V<char> v; char z; };",
            6,
        ),
        ("struct std::pair<int,A *> { int a; };\nstruct S { std::pair<int,A *> p; char z; };", 4),
        # The inner name hides the outer.
        ("typedef int T;\nstruct S { enum T : char { A }; T kind; char level; short z; };", 2),
    ],
)
def test_macros_aliases_and_scopes_are_resolved(tmp_path, text, offset):
    assert offsets(laid_out(tmp_path, text))["z"] == offset


def test_msvc_puts_fields_in_the_padding_of_an_aligned_base(tmp_path):
    text = "struct __declspec(align(16)) E { int id; };\nstruct S : E { int gold, hp, mana, xp; };"
    found = offsets(laid_out(tmp_path, text, "win32"))
    assert (found["id"], found["gold"], found["xp"]) == (0, 4, 16)


def test_includes_macros_and_the_language_can_be_given(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/size.h").write_text("#ifdef BIG\n#define N BIG\n#else\n#define N 1\n#endif")
    (tmp_path / "near.h").write_text("struct E {};")
    text = '#include <size.h>\n#include "near.h"\nstruct S { char a[N]; struct E e; char z; };'
    for language, define, offset in (("c", [], 1), ("c++", ["BIG=5"], 6), ("c", {"BIG": 7}, 7)):
        found = laid_out(tmp_path, text, include=tmp_path / "inc", define=define, language=language)
        assert offsets(found)["z"] == offset


@pytest.mark.parametrize("abi", ["mips", "powerpc", "m68k-linux-gnu"])
@pytest.mark.parametrize(
    "text",
    [
        "struct S { short health; unsigned short high : 4, low : 12; float x; };",
        "offset,size,name,type,struct\n0,2,health,short,S\n4,4,x,f32,S",
    ],
)
def test_a_big_endian_target_is_decoded_as_such(tmp_path, abi, text):
    data = bytes.fromhex("006412343fc00000")
    found = {
        f.name: (f.tag, f.value(data)) for f in laid_out(tmp_path, text, abi).leaves("s", 0, 8)
    }
    bits = {"S.high": ("u16", 1), "S.low": ("u16", 0x234)} if "{" in text else {}
    assert found == {"S.health": ("i16", 100), "S.x": ("f32", 1.5)} | bits


EXPORT = "typedef unsigned char undefined;\ntypedef enum Race { HUMAN=0, HIVER=1 } Race;\n"
PLAYER = "struct S { enum Race race; byte level; short flags; int gold; %s };"


@pytest.mark.parametrize(
    ("text", "options", "settled"),
    [
        (PLAYER % "", {}, {"race": 0}),
        (PLAYER % "", {"enum_size": "Race=1"}, {"race": 0, "level": 1, "flags": 2, "gold": 4}),
        (PLAYER % "", {"enum_size": 4}, {"race": 0, "level": 4}),
        (PLAYER % "", {"enum_size": 4, "pack": 1}, {"race": 0, "level": 4, "flags": 5, "gold": 7}),
        (PLAYER % "", {"enum_size": 4, "pack": 8}, {"race": 0, "level": 4, "flags": 6, "gold": 8}),
        (
            PLAYER % "undefined field4_0x8;",
            {},
            {"race": 0, "level": 1, "flags": 2, "gold": 4, "field4_0x8": 8},
        ),
        ("struct S { char a; int b; };", {}, {"a": 0}),
        ("struct S { char a; int b; byte field_0x5; };", {}, {"a": 0, "b": 1, "field_0x5": 5}),
        ("struct S { char a; int field_0x1; };", {"pack": 8}, {"a": 0, "field_0x1": 1}),
        ("struct S { char a; int b; byte field_0x8; };", {}, {"a": 0, "b": 4, "field_0x8": 8}),
        (
            "struct I { int a; char b; };\nstruct S { struct I i; char z; };",
            {},
            {"i.a": 0, "i.b": 4},
        ),
        ("struct S { int a; Race r[2]; int z; };", {}, {"a": 0, "r[0]": 4}),
        ("struct S { Race r[2]; byte field_0x4; };", {}, {"r[0]": 0, "r[1]": 2, "field_0x4": 4}),
        ("struct S { byte a : 3, b : 5; char z; };", {}, {"a": 0, "b": 0, "z": 1}),
        ("struct S { char a; byte b : 3; };", {}, {"a": 0}),
        (
            "typedef unsigned int undefined3;\nstruct S { undefined3 a; char z; };",
            {},
            {"a": 0, "z": 3},
        ),
    ],
)
def test_a_ghidra_export_names_only_the_fields_that_it_settles(tmp_path, text, options, settled):
    assert offsets(laid_out(tmp_path, EXPORT + text, "win32", **options)) == settled


def test_an_unsettled_hit_says_what_would_settle_it(tmp_path):
    layout = laid_out(tmp_path, EXPORT + PLAYER % "", None)
    assert layout.name_span("s", 4, 8).endswith("give --enum-size Race=N")
    assert layout.name_span("s", 0, 2).startswith("S.race, not settled: ")
    with pytest.raises(dl.InputError, match="field_0x1 cannot lie where its name says"):
        laid_out(tmp_path, EXPORT + "struct S { int a; char field_0x1; };")
