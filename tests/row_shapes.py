"""Made-up pairs of logs, in the shapes that public reports of desyncs show.

A shape yields the lines of one side. `b` is true for the second, `wall` is a generator that
differs between the sides and `sim` one that does not. The onset's line starts with `HERE`.
"""

import random

HERE = "@@"
SHAPES = {}


def shape(**onset):
    def register(lines):
        SHAPES[lines.__name__] = lines, onset
        return lines

    return register


def write_pair(name, folder):
    """The two paths, and the onset that they should give."""
    lines, onset = SHAPES[name]
    paths, expected = [], dict(onset)
    for b, side in enumerate("ab"):
        texts = list(lines(b, random.Random(5), random.Random(b)))
        for number, text in enumerate(texts, 1):
            if text.startswith(HERE):
                expected.setdefault(f"line_{side}", number)
        paths.append(folder / f"{name}_{side}.log")
        paths[-1].write_text("".join(f"{text.removeprefix(HERE)}\n" for text in texts))
    return *paths, expected


def clock(b, seconds):
    seconds += 50_000 + 377 * b
    return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}"


@shape(tick=2210, change="changed")
def trait_report(b, sim, wall):
    yield f"Player: {['Ada (Windows NT 10.0.19045)', 'Bo b (Linux Unix 6.1.0 Mono 6.12)'][b]}"
    yield "Game ID: 7a1c0e52-11aa-4be0-9c3d-5d0f3e9b7c21 (Mod: Sand at Version 20300101)"
    yield "Sync for net frame 2210 -------------"
    yield "SharedRandom: 88120034 (#5121)"
    yield "Synced Traits:"
    for actor in range(200, 230):
        wait = sim.randrange(9) + (b and actor == 217)
        yield f"\t {actor} tank Ada Health (4000)"
        yield "\t\t hp: 4000"
        yield f"{HERE * (actor == 217)}\t {actor} tank Ada AutoAim ({wait})"
        yield f"\t\t nextScanTime: {wait}"
        yield f"\t\t ticks: {sim.randrange(1700)}"
        yield "\t\t IsTraitDisabled: False"


@shape(tick=0xB7200 + 31, change="changed")
def hex_dates_and_a_late_client(b, sim, wall):
    for day in range(50):
        seeds = sim.getrandbits(32) ^ (b and day >= 31), sim.getrandbits(32)
        date, stamp = f"{0xB7200 + day:08x}", f"[2030-02-01 {clock(b, 2 * day)[:8]}]"
        if day >= 9 * b:
            yield f"{HERE * (day == 31)}{stamp} sync: {date}; 00; {seeds[0]:08x}; {seeds[1]:08x}"
            if day % 7 == 3:
                yield f'{stamp} cmd: {date}; 12; ff; 000000; {day:08x}; "" (CmdBuild)'


@shape(tick=118, change="only_b")
def rollback_engine(b, sim, wall):
    for step, frame in enumerate([*range(100, 110), *range(107, 130)]):
        stamp = f"2030-03-04T{clock(b, step / 60 + wall.random() / 99)}123Z"
        yield f"{stamp} DEBUG schedule.rs:239 advancing to frame: {frame}"
        if b and frame == 118:
            yield f"{HERE}{stamp} INFO src/map.rs:77 got add tile request at (-2, -1)"
        yield f"{stamp} DEBUG schedule.rs:245 frame {frame} completed"
        checksum = sim.getrandbits(64) ^ (b and frame >= 118) * 0xABCDEF
        yield f"{stamp} TRACE checksum.rs:86 Frame has checksum {checksum:016X}"
        yield ""


@shape(tick=None, change="changed", field="F")
def handheld_cpu(b, sim, wall):
    for step in range(300):
        flags = "C0" if b and step == 211 else sim.choice(["B0", "80"]) if step < 211 else "B0"
        e, pc = (step // 3 + (b and step > 215)) % 256, 0x200 + step % 6 + (b and step > 212)
        registers = f"A:{step * 7 % 256:02X} F:{flags} B:01 C:{255 - step // 6:02X} E:{e:02X}"
        yield f"{HERE * (step == 211)}{registers} SP:FFFE PC:{pc:04X} PCMEM:2A,12,{pc % 256:02X},FB"


@shape(tick=None, change="changed")
def commit_log(b, sim, wall):
    for step in range(120):
        pc, value = 0x80000000 + step % 40 * 4, sim.getrandbits(20) + (b and step >= 77)
        yield f"core   0: 0x{pc:016x} (0x{pc % 997:08x}) addi    a{step % 5}, t0, {step % 40}"
        written = f"x{10 + step % 5:<2} 0x{value:016x}"
        yield f"{HERE * (step == 77)}core   0: 3 0x{pc:016x} (0x{pc % 997:08x}) {written}"


@shape(tick=140, change="changed", field="Loss")
def training_with_speeds(b, sim, wall):
    for step in range(10, 300, 10):
        head = f"INFO:train.hooks:Epoch 1\tIter {step}"
        yield f"{HERE * (step == 140)}{head}\tLoss {30 * sim.random() + (b and step >= 140) / 1e6}"
        yield f"{head}\tExamples/s {wall.uniform(1600, 1900):.2f}"
        left = f"00:00:0{(300 - step + 20 * wall.random()) // 100:.0f}"
        yield f"{head}\tETA in {left} [{step / 3:.2f}%] 30-02-27 {clock(b, step / 50)[:8]}"


@shape(change="changed", field="Loss[0]")
def training_with_averages(b, sim, wall):
    total = 0
    for step in range(1, 46):
        total += (loss := 130 * sim.random() + (b and step >= 19) / 100)
        took, read = wall.uniform(6, 9), 0.030 + wall.randrange(4) / 1000
        times = f"Time {took:.3f} ({7 + took / 50:.3f})\tData {read:.3f} ({0.04 + read / 9:.3f})"
        losses = f"Loss {loss:.4f} ({total / step:.4f})"
        yield f"{HERE * (step == 19)}Epoch: [1][{step}/45]\t{times}\t{losses}"


@shape(change="changed")
def game_and_real_time(b, sim, wall):
    for step in range(80):
        if step % 10 == 0:
            yield f"[{clock(b, step / 9)} real] INFO: [Host]: Requesting sync for time {step * 40}"
        road = sim.randrange(9000) + (b and step == 52)
        stamp = f"{HERE * (step == 52)}[{clock(0, step / 25)} game]"
        yield f"{stamp} DEBUG: MO({sim.randrange(7000)},carrier): [transfer]: to road {road}"


@shape(tick=0x15B, change="changed")
def hex_cycles_with_backtraces(b, sim, wall):
    base = wall.getrandbits(28) << 16
    for cycle in range(0x150, 0x164):
        for unit in range(3):
            own = sim.getrandbits(30) ^ (b and (cycle, unit) >= (0x15B, 1))
            mark = HERE * ((cycle, unit) == (0x15B, 1))
            yield f"{mark}GameCycle: {cycle:x}, new SyncHash: {own:x} (unit: {unit}:mine, order: 1)"
            yield "backtrace() returned 3 addresses"
            yield from (f"game(+0x{at:x})[0x{base + at:x}]" for at in (0x4A0B4, 0x101EF1))
            yield f"/usr/lib64/liblua5.1.so.5(+0xc8d0)[0x{7 * base + 0xC8D0:x}]"


@shape(change="changed")
def hex_dump(b, sim, wall):
    for row in range(100):
        words = [sim.choice([0, 0x2003, sim.getrandbits(16)]) for _ in range(8)]
        words[5] ^= (b and row >= 61) * 0xCAFA
        cells = " ".join(f"{word:04x}" for word in words)
        yield f"{HERE * (row == 61)}{0x10C8000 + 16 * row:07x} {cells}"


@shape(tick=5012, change="only_b")
def numbered_stack_traces(b, sim, wall):
    number = 0
    for tick in range(5000, 5020):
        callers = [sim.choice(["Plant.Tick", "Pawn.Wander", "Fire.Spread"]) for _ in range(3)]
        for caller in callers[:1] + ["Sprinkler.Spray"] * (b and tick == 5012) + callers[1:]:
            yield f"{(number := number + 1)} Tick:{tick} Hash:{number * 7919 % 100003} ''"
            yield "  at Verse.Rand.get_Value () [0x00012] in <9f2c>:0"
            mark = HERE * (caller == "Sprinkler.Spray")
            yield f"{mark}  at Game.{caller} () [0x000{len(caller)}] in <9f2c>:0"
            yield "  at Verse.TickList.Tick () [0x0015c] in <9f2c>:0"


@shape(tick=None, change="only_b")
def memory_writes(b, sim, wall):
    for step in range(200):
        if b and step == 130:
            yield from (
                f"{HERE * (not i)}WRAM addr=FF000{i:X} data=00 pc=000264" for i in range(12)
            )
        yield f"WRAM addr={0xFFFE00 + step:06X} data={sim.choice([0, 0, 255]):02X} pc=00034A"


@shape(tick=0.085, change="changed")
def flow_solver(b, sim, wall):
    yield from (f"Date   : Mar 0{3 + b} 2030", f"Host   : node{b}", f"PID    : {4000 + b}")
    for step in range(1, 30):
        yield from (f"Time = {step * 0.005:.3g}", "")
        for name in ("Ux", "Uy", "p"):
            first = sim.random() / 99 + (b and (step, name) >= (17, "p")) * 1e-8
            residuals = f"Initial residual = {first:.6g}, Final residual = {first / 900:.6g}"
            mark = HERE * ((step, name) == (17, "p"))
            yield f"{mark}PCG:  Solving for {name}, {residuals}, No Iterations {sim.randrange(30)}"
        spent = step * 0.02 + wall.randrange(2) / 100 * (step > 3)
        yield f"ExecutionTime = {spent:.2f} s  ClockTime = {int(spent * 3)} s"


@shape(tick=1260, change="changed")
def bracketed_frames(b, sim, wall):
    yield f"[t=00:00:0{b}.120044][f=-000001] Loading map"
    for frame in range(0, 3000, 30):
        stamp = f"[t=00:{clock(b, frame / 30 + wall.random())[3:]}000][f={frame:07}]"
        total = sim.getrandbits(32) + (b and frame >= 1260)
        yield f"{HERE * (frame == 1260)}{stamp} [Sync] sum {total}"


@shape(tick=44, change="changed", field="Health")
def stamped_frames(b, sim, wall):
    for frame in range(80):
        stamp = (
            f"[2030.01.02-{clock(b, frame / 60).replace(':', '.', 2)[:8]}:{wall.randrange(999):03}]"
        )
        for pawn in range(2):
            health = 100 - frame // 4 - (b and pawn and frame >= 44)
            mark = HERE * (frame == 44 and pawn)
            yield f"{mark}{stamp}[{frame:3}]Sim: Pawn_{pawn} Health={health} X={sim.random():.3f}"


@shape(tick=23, change="changed", field="energy")
def process_and_thread_prefix(b, sim, wall):
    for step in range(40):
        prefix = f"I0102 {clock(b, step / 9)}456 {31000 + 17 * b + wall.randrange(3)} world.cc:88]"
        yield f"{prefix} step {step} begins, world at 0x{0x55D0C0DE0000 + b * 4096:x}"
        energy = sim.random() + (b and step >= 23) * 1e-9
        yield f"{HERE * (step == 23)}{prefix} energy={energy!r} contacts={sim.randrange(9)}"
        yield f"{prefix} solved in {wall.choice([1, 1, 1, 2])}ms"


@shape(tick=600, change="changed")
def headed_blocks(b, sim, wall):
    for step in range(0, 1000, 100):
        yield from ("           Step           Time", f"{step:15}{step * 0.002:15.5f}", "")
        yield "   Energies (kJ/mol)"
        yield "           Bond          Angle      Potential"
        values = [sim.uniform(900, 9000) + (b and step >= 600 and i == 1) for i in range(3)]
        yield HERE * (step == 600) + "".join(f"{value:15.5e}" for value in values)


@shape(tick=12, change="changed", field="units[2].pos[1]")
def nested_json(b, sim, wall):
    for tick in range(20):
        units = (
            f'{{"id": {i}, "pos": [{sim.random()}, {i + (b and tick >= 12 and i == 2) / 8}]}}'
            for i in range(3 + tick // 7)
        )
        head = f'{HERE * (tick == 12)}{{"ts": {1.9e9 + b * 70 + tick + wall.random()}'
        yield f'{head}, "world": {{"tick": {tick}}}, "units": [{", ".join(units)}]}}'


@shape(tick=4.5, change="changed")
def atom_frames(b, sim, wall):
    for frame in range(15):
        yield from ("4", f"i = {frame}, time = {frame / 2:.3f}, E = -17.2{frame:02}")
        for index, atom in enumerate("OHHC"):
            x, y, z = (sim.uniform(-3, 3) + (b and (frame, index) >= (9, 2)) / 1e6 for _ in "xyz")
            yield f"{HERE * ((frame, index) == (9, 2))}{atom:>3}{x:16.8f}{y:16.8f}{z:16.8f}"


@shape(tick=7, change="changed", field="hp")
def units_in_hash_order(b, sim, wall):
    for turn in range(12):
        yield f"--- Turn {turn} ---"
        units = [(name, sim.randrange(99)) for name in ("archer", "knight", "monk", "ram", "spy")]
        wall.shuffle(units)
        for name, hp in units:
            hit = name == "monk" and turn >= 7
            yield f"{HERE * (hit and turn == 7)}  {name}: hp={hp + b * hit} owner=red"


@shape(tick=None, change="changed")
def system_calls(b, sim, wall):
    heap = wall.getrandbits(30) << 12
    for call in range(40):
        pid = f"{7000 + b * 13} {clock(b, call / 99)}123"
        yield f"{pid} mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, 3, 0) = 0x{heap + call * 8192:x}"
        size = sim.randrange(4096) - (b and call == 27)
        yield f'{HERE * (call == 27)}{pid} read(3, "save"..., 4096) = {size}'


@shape(tick=31, change="changed", field="y")
def markup_dump(b, sim, wall):
    yield f'<replay saved="2030-01-0{b + 1}" host="pc{b}">'
    for frame in range(40):
        yield f'  <frame n="{frame}">'
        for body in range(3):
            y, mark = (
                sim.random() + (b and frame >= 31 and body),
                HERE * (frame == 31 and body == 1),
            )
            yield f'{mark}    <body id="{body}" x="{sim.random():.4f}" y="{y:.4f}"/>'
        yield "  </frame>"


@shape(tick=31, change="only_b")
def lines_that_name_their_side(b, sim, wall):
    for tick in range(7 * b, 50):
        side = "Client 1:" if b else "Server:"
        yield f"--- tick {tick} ---"
        if b and tick == 31:
            yield f"{HERE}{side} spawned a crate"
        yield from (f"{side} moved unit {unit} to {tick * unit}" for unit in range(3))


@shape(tick=1, change="changed", field="loss")
def steps_within_epochs(b, sim, wall):
    yield "epoch,step,loss"
    for epoch in range(4):
        for step in range(20):
            loss = sim.random() + (b and (epoch, step) >= (1, 12))
            yield f"{HERE * ((epoch, step) == (1, 12))}{epoch},{step},{loss}"


@shape(tick=12, change="changed")
def one_game_after_another(b, sim, wall):
    for game in range(3):
        for turn in range(20):
            gold = sim.randrange(99) + (b and (game, turn) >= (1, 12))
            yield f"{HERE * ((game, turn) == (1, 12))}turn {turn}: gold {gold}"


@shape(tick=0, change="changed", field="y")
def table_under_headings(b, sim, wall):
    yield "id,x,y"
    for frame in range(9):
        yield f"# frame {frame}"
        for body in range(4):
            yield f"{HERE * ((frame, body) == (0, 2))}{body},{sim.random()},{b * (body == 2)}"


@shape(tick=14, change="changed")
def report_that_names_the_last_frame(b, sim, wall):
    yield f"Mismatch reported at frame {3 + b} by player {b}"
    for frame in range(30):
        if frame == 5:
            yield f"loaded terrain at 0x{0x7F3A10000000 + b * 4096:x}"
        crc = sim.getrandbits(32) + (b and frame >= 14)
        yield f"{HERE * (frame == 14)}CRC after objects for frame {frame} is 0x{crc:08X}"


def _pointers_among_nulls(spelling, heap):
    def lines(b, sim, wall):
        for tick in range(50):
            for unit in range(3):
                target = (heap + b * 0x131000 + unit * 0x58) * (sim.random() < 0.6)
                hp = 100 - tick + (b and tick >= 30)
                here = HERE * ((tick, unit) == (30, 0))
                yield f"{here}tick {tick} unit={unit} target={spelling % target} hp={hp}"

    return lines, {"tick": 30, "change": "changed", "field": "hp"}


SHAPES["pointers_of_32_bits"] = _pointers_among_nulls("0x%08x", 0xA40008)
SHAPES["pointers_of_win32"] = _pointers_among_nulls("%08X", 0xA40008)
SHAPES["pointers_of_win64"] = _pointers_among_nulls("%016X", 0x1F3A4B20008)


@shape(tick=10, change="changed", field="momentum")
def aligned_state_that_has_agreed(b, sim, wall):
    for tick in range(30):
        momentum = (tick > 4) * (0x1A004 + 4 * tick + 8 * (b and tick >= 10))
        yield f"{HERE * (tick == 10)}tick {tick} momentum=0x{momentum:08x}"


@shape(tick=5, change="changed", field="angle")
def round_angles_after_zeros(b, sim, wall):
    for tick in range(30):
        yield f"{HERE * (tick == 5)}tick {tick} angle=0x{(tick > 4) * (1 + b) << 30:08x}"


@shape(tick=340, change="changed", field="Temp")
def two_solver_runs_in_much_text(b, sim, wall):
    yield from (f"set option{i} on" for i in range(60))
    for first in (0, 200):
        yield "   Step          Temp          Press"
        for step in range(first, first + 201, 20):
            heat = 300 + sim.random() + (b and step >= 340)
            yield f"{HERE * (step == 340)}{step:7}{heat:14.5f}{sim.random():14.5f}"
        yield f"Loop time of {2 + wall.random():.4f} on 4 procs"


@shape(tick=None, change="changed", field="gold")
def clients_that_share_their_seconds(b, sim, wall):
    yield "time,event,gold"
    for row in range(60):
        gold = sim.randrange(999) + (b and row >= 41)
        yield f"{HERE * (row == 41)}{1_900_000_000 + (row + 2 * b) // 5},trade,{gold}"


@shape(tick=1_900_000_008, change="changed", field="gold")
def simulated_timestamps(b, sim, wall):
    yield "timestamp,gold"
    for row in range(20):
        yield f"{HERE * (row == 8)}{1_900_000_000 + row},{sim.randrange(999) + (b and row >= 8)}"
