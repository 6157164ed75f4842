"""How often findings are right about faults that nobody designed. Needs POSIX and gcc.

tuning     mutants of the programs that findings may be tuned on
held_out   mutants of the others: run it for final figures only, and never with --misses
builds     each C program under other compiler flags (needs clang, and a processor with FMA)
libraries  glibc's maths against musl's (needs musl-gcc)
noise      random differences, in which nothing should be found
"""

import argparse
import hashlib
import json
import math
import pickle
import re
import subprocess
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from logs import call, judge, tv
from mutants import play, truth
from mutants.mutate import Mutant, mutants
from planted import planted

import detlab as dl

TUNING = [
    *("port", "lander", "shop", "combat", "orbit", "sound"),
    *("racer", "dungeon", "archer", "pond", "tracker", "cards"),
]
HELD_OUT = ["factory", "glider", "pinball", "sprites"]
"""Once their misses have been looked at, they belong with the others, and new ones are needed."""
BUILDS = ["gcc -O2 -mfma", "gcc -O2 -mfpmath=387", "gcc -O2 -ffast-math", "clang -O2 -mfma"]


def typed(kind, value):
    return tv(kind, value if math.isfinite(value) else str(value))


def tree(fields, types):
    """Flat names such as `a[0].b` as a trace's nested value."""
    if "" in fields:
        return typed(types[""], fields[""])
    members = defaultdict(lambda: ({}, {}))
    for name, value in fields.items():
        step, rest = re.fullmatch(r"\.?(\w+|\[\d+\])(.*)", name).groups()
        members[step][0][rest], members[step][1][rest] = value, types[name]
    inner = {step: tree(*member) for step, member in members.items()}
    return tv("list", list(inner.values())) if "[0]" in inner else tv("struct", inner)


def type_of(name, value, types):
    return types.get(name) or ("f64" if isinstance(value, float) else "i64")


def call_findings(rows, types, folder):
    def record(number, row):
        rets = [side.get("ret") for side in (row.orig, row.ours)]
        kind = type_of(f"{row.group}()", rets[0], types)
        rets = [ret if ret is None else typed(kind, ret) for ret in rets]
        states = [{n: side[n] for n in row.before} for side in (row.before, row.orig, row.ours)]
        side = {"s": [tree(state, types) for state in states]} if row.before else {}
        args = [tv(type_of("", value, {}), value, name) for name, value in row.args.items()]
        return call(number, *rets, hook=row.group, args=args, side=side)

    return judge(folder, *(record(*numbered) for numbered in enumerate(rows))).to_dict()["findings"]


def state_findings(rows, types, folder):
    def cell(name, value):
        return f"{value:.9g}" if types[name] == "f32" else repr(value)

    for side in "orig", "ours":
        lines = [["tick", "entity", *types]]
        lines += [
            [str(row.tick), str(row.entity), *(cell(*item) for item in getattr(row, side).items())]
            for row in rows
        ]
        (folder / f"{side}.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    r = dl.compare_rows(folder / "orig.csv", folder / "ours.csv", tick="tick", key="entity")
    return [finding | {"hook": ""} for finding in r.to_dict()["findings"]]


def folded(name):
    return re.sub(r"\[(\d+|\*)\]", "", re.sub(r"^side\.s\.after|\.v\b", "", name)).lstrip(".")


def differing(rows):
    """The rows of each group, and the diffs of each group and folded name."""
    groups, diffs = defaultdict(list), defaultdict(list)
    for row in rows:
        for name, value in row.orig.items():
            if value != (ours := row.ours[name]) and (value == value or ours == ours):
                diff = truth.Diff(value, ours, name, row, len(groups[row.group]))
                diffs[row.group, folded(name)].append(diff)
        groups[row.group].append(row)
    return groups, diffs


def score(rows, findings, types, mutant, *known):
    """What to count for one pair of runs, and remarks on what went wrong."""
    groups, diffs = differing(rows)
    tally, remarks, first_row = Counter(diverged=1), [], next(iter(diffs.values()))[0].row
    rivals = {key[1].split(".")[-1] for key, own in diffs.items() if own[0].row is first_row}
    for place, finding in enumerate(findings):
        name, cause = folded(finding["path"]), finding["cause"]
        own = diffs[finding["hook"], name]
        kind = types.get(f"{finding['hook']}()") if name == "ret" else types[own[0].name]
        kind = kind or type_of("", own[0].orig, {})
        field = truth.Field(
            kind, own, groups[finding["hook"]], *known, mutant.operator, mutant.function
        )
        limit = re.search(r"the first (\d+) values", finding["detail"])
        true = cause != "unknown" and truth.is_true(cause, field, limit and int(limit[1]))
        tally.update(["claims"] * (cause != "unknown"))
        if cause != "unknown" and not true:
            tally["false claims"] += 1
            tally["false first"] += place == 0
            tally["false anywhere"] = 1
            remarks.append(f"FALSE {place} {name}: {cause}. {finding['detail']}")
        if place == 0:
            right = name.split(".")[-1] in mutant.touched
            contested = bool(rivals - mutant.touched and rivals & mutant.touched)
            tally.update({"right field": right, "contested": contested, "true first": true})
            tally["right contested"] += right and contested
            if not right and mutant.touched:
                remarks.append(f"FIELD {[(folded(f['path']), f['cause']) for f in findings[:4]]}")
            if causes := truth.describing(field):
                tally.update({"described": 1, "true cause": true})
                if not true:
                    remarks.append(f"MISSED {name} {causes} {[d[:2] for d in own[:6]]} {len(own)}")
    return tally, remarks


def cached(options, key, make):
    path = options.data / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    if not path.exists():
        path.write_bytes(zlib.compress(pickle.dumps(make()), 1))
    return pickle.loads(zlib.decompress(path.read_bytes()))


def measure(options, names, variants):
    """`variants` gives a program's mutants, each with its compiler."""
    readers = {"calls": call_findings, "states": state_findings}
    tallies = {form: Counter() for form in options.forms}
    for name in names:
        original = play.load(name, source := play.source_of(name))
        constants = {float(n) for n in re.findall(r"\b\d+\.?\d*", source)} - {0} | {1}
        known = constants | {2.0**n for n in range(32)}, play.generator_states(original)
        types = play.field_types(original)
        for mutant, compiler in list(variants(name, source))[:: options.every]:
            job = name, original, mutant.source, compiler
            runs = cached(options, (source, *job[2:]), lambda job=job: play.recorded(*job))
            for form, tally in tallies.items():
                tally.update(made=1, crashed=not runs)
                if runs and differing(runs[form])[1]:
                    findings = readers[form](runs[form], types, options.data)
                    own, remarks = score(runs[form], findings, types, mutant, *known)
                    tally.update(own)
                    for remark in remarks if options.misses else ():
                        print(f"{form} {name} `{mutant.line}` {remark}")
                    if mutant.operator == "build":
                        print(f"{name}, {compiler}, {form}:", *(f["cause"] for f in findings))
    return tallies


def share(tally, label, part, whole):
    found, total = tally[part], tally[whole]
    print(f"  {label:<58}{found:4} of {total:<5}{found / max(total, 1):7.1%}")


def report_causes(tally):
    share(tally, "a true first cause, where a listed cause describes it", "true cause", "described")
    share(tally, "a true first cause, of all that diverge", "true first", "diverged")
    share(tally, "a false first cause", "false first", "diverged")
    share(tally, "a false cause in any finding", "false anywhere", "diverged")
    share(tally, "false causes among those claimed", "false claims", "claims")


def of_mutants(options, names):
    def variants(name, source):
        return ((mutant, "gcc -O0") for mutant in mutants(source, name == "port"))

    for form, tally in measure(options, names, variants).items():
        print(
            f"{form}: {tally['made']} mutants, {tally['crashed']} fail, {tally['diverged']} diverge"
        )
        share(tally, "the right first field", "right field", "diverged")
        share(tally, "... where an untouched one diverges at once", "right contested", "contested")
        report_causes(tally)


def tuning(options):
    of_mutants(options, TUNING)


def held_out(options):
    of_mutants(options, HELD_OUT)


def builds(options):
    def variants(name, source):
        return ((Mutant("build", build, source, "", frozenset()), build) for build in BUILDS)

    for form, tally in measure(options, TUNING[1:] + HELD_OUT, variants).items():
        print(f"{form}: {tally['made']} builds, {tally['diverged']} diverge")
        report_causes(tally)


def libraries(options):
    outputs, rows, types, total = [], defaultdict(list), {}, Counter()
    for compiler in "gcc", "musl-gcc":
        program, source = options.data / "libm", play.PROGRAMS.parent / "libm.c"
        subprocess.run([compiler, "-fno-builtin", source, "-lm", "-o", program], check=True)
        outputs.append(map(str.split, subprocess.check_output([program], text=True).splitlines()))
    for (name, kind, *numbers), other in zip(*outputs, strict=True):
        x, y, *results = map(float.fromhex, [*numbers, other[-1]])
        sides = [{"ret": int(ret) if kind == "i32" else ret} for ret in results]
        rows[name].append(play.Row(name, len(rows[name]), 0, {"x": x, "y": y}, {}, {}, *sides))
        types[f"{name}()"] = kind
    for name, own in rows.items():
        if findings := call_findings(own, types, options.data):
            print(f"{name}: {findings[0]['cause']}. {findings[0]['detail']}")
            library = Mutant("build", name, "", "", frozenset(["ret"]))
            total.update(score(own, findings, types, library, {1}, set())[0])
    print(f"{len(rows)} functions, {total['diverged']} diverge")
    report_causes(total)


def noise(options):
    sizes = 1, 2, 3, 4, 6, 8, 12, 20, 40, 100
    runs = [
        planted("noise", seed + 1000 * size, size) for seed in range(1000, 1050) for size in sizes
    ]
    found = [judge(options.data, *records).to_dict()["findings"][0] for records in runs]
    causes = Counter(f["cause"] for f in found if f["cause"] != "unknown")
    conditions = sum(f["condition"] is not None for f in found)
    print(
        f"{causes.total()} causes {json.dumps(causes)} and {conditions} conditions in {len(found)}"
    )


def main():
    parts = {part.__name__: part for part in (tuning, held_out, builds, libraries, noise)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--forms", nargs="+", default=["calls", "states"])
    parser.add_argument("--every", type=int, default=1, help="take only every nth mutant")
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "detlab-mutants"))
    options = parser.parse_args()
    options.data.mkdir(exist_ok=True)
    for name in options.parts:
        print(f"\n{name}", flush=True)
        parts[name](options)


if __name__ == "__main__":
    main()
