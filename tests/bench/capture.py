"""Calls a second: `detlab capture` beside a plain Frida script that sends each call.

Run: python tests/bench/capture.py [CALLS]
Both write one JSON line a call, and both are timed as whole commands, start-up included.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

PROGRAM = """
#include <stdlib.h>
struct Unit { int hp, xp; float x, y; } unit;
int tick;
unsigned seed;
int roll(int sides) { return (seed = seed * 1103515245u + 12345u) % sides; }
int move(struct Unit *unit, int by) { unit->x += by; return ++unit->xp; }
int main(int argc, char **argv) {
    for (int i = atoi(argv[2]); i > 0; i--, tick++) *argv[1] == 'r' ? roll(6) : move(&unit, 3);
}
"""
# The rival does less: it names no caller, and waits for no crash.
RIVAL = """
const at = (name) => Process.mainModule.getSymbolByName(name);
const tick = at("tick"), seed = at("seed");
const unit = (p) => ({hp: p.readS32(), xp: p.add(4).readS32(),
                      x: p.add(8).readFloat(), y: p.add(12).readFloat()});
Interceptor.attach(at("roll"), {
  onEnter(args) { this.call = {tick: tick.readS32(), caller: this.returnAddress,
                               sides: args[0].toInt32(), before: seed.readU32()}; },
  onLeave(ret) { this.call.ret = ret.toInt32(); this.call.after = seed.readU32();
                 send(this.call); },
});
Interceptor.attach(at("move"), {
  onEnter(args) { this.unit = args[0];
                  this.call = {tick: tick.readS32(), caller: this.returnAddress,
                               by: args[1].toInt32(), before: unit(args[0])}; },
  onLeave(ret) { this.call.ret = ret.toInt32(); this.call.after = unit(this.unit);
                 send(this.call); },
});
"""
WORKLOADS = {
    "roll": ["--hook", "int roll(int sides)", "--region", "unsigned seed"],
    "move": ["--hook", "int move(struct Unit *unit, int by)", "--header", "game.c"],
}


def rival(command):
    import frida

    ended, pid = threading.Event(), frida.spawn(command)
    session = frida.attach(pid)
    session.on("detached", lambda *_: ended.set())
    with open("log.jsonl", "w") as log:
        script = session.create_script(RIVAL)
        script.on("message", lambda message, _: log.write(json.dumps(message["payload"]) + "\n"))
        script.load()
        frida.resume(pid)
        ended.wait()


def rate(command, folder, calls):
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    with (folder / "log.jsonl").open() as log:
        logged = sum('"ret"' in line for line in log)
    assert logged == calls, f"{command} logged {logged} calls"
    return calls / seconds


def main(calls):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "game.c").write_text(PROGRAM)
        subprocess.run(["gcc", "game.c", "-o", "game"], cwd=folder, check=True)
        for workload, flags in WORKLOADS.items():
            game = ["./game", workload, str(calls)]
            capture = ["-m", "detlab", "capture", "-o", "log.jsonl", "--tick", "tick", *flags]
            ours = rate([*capture, "--", *game], folder, calls)
            theirs = rate([str(Path(__file__).resolve()), "rival", *game], folder, calls)
            print(f"{workload}: detlab {ours:,.0f}/s, Frida {theirs:,.0f}/s, {ours / theirs:.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["rival"]:
        rival(sys.argv[2:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 300_000)
