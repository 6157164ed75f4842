"""`detlab check`: the flags, report lines and exit codes of laige-detcheck."""

import io
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from detlab.cli.verdict import say
from detlab.core.errors import DetlabError, InputError, UsageError
from detlab.core.source import Source
from detlab.hashes.combined import RUNS, begin_marker, end_marker, split_combined
from detlab.io.files import read_all
from detlab.io.output import refuse_inputs, write_file
from detlab.runner import contract
from detlab.runner.process import exit_code, failed, listened_to, program, started
from detlab.runner.synthetic import DEFAULT_SEED, DEFAULT_TICKS, synthetic_hashes

_SCENARIOS = ("synthetic", "synthetic-perturbed")
_MAX_COMBINED_BYTES = 32 << 20


@click.command()
@click.option("--scenario", metavar="NAME", help="Built in: synthetic or synthetic-perturbed.")
@click.option(
    "--ticks", type=click.IntRange(1, contract.MAX_TICKS), metavar="N", help="Of --scenario; 256."
)
@click.option("--seed", metavar="HEX|DEC", help="Of --scenario; 0x1de7c0de.")
@click.option("--run-a", metavar="PROGRAM", help="Phase 1: print both runs between markers.")
@click.option("--run-b", metavar="PROGRAM", help="The second program of phase 1.")
@click.option("--compare-combined", metavar="FILE", help="Phase 2: compare what phase 1 printed.")
@click.option("--expect", metavar="BASELINE", help="Check the command after -- against a baseline.")
@click.option("--write-baseline", metavar="FILE", help="Save the stream of the command after --.")
@click.argument("words", nargs=-1, metavar="[-- ARGUMENT ...]")
def check(words: Sequence[str], ticks: int | None, seed: str | None, **flags: str | None) -> int:
    """Check determinism under the strict scenario contract.

    A scenario prints '<tick> <16 lowercase hex digits>' for each tick from 0, and exits with 0.
    """
    chosen = {name: value for name, value in flags.items() if value is not None}
    if chosen.keys() != {"run_a", "run_b"} and (
        len(chosen) != 1 or chosen.keys() & {"run_a", "run_b"}
    ):
        raise UsageError(
            "give one of --scenario, --run-a with --run-b, --compare-combined, --expect "
            "and --write-baseline"
        )
    if (ticks or seed is not None) and "scenario" not in chosen:
        raise UsageError(
            "--ticks and --seed apply only to --scenario; pass a program's own after --"
        )
    if "run_a" in chosen:
        return _run_both([chosen["run_a"], chosen["run_b"]], words)
    ((mode, value),) = chosen.items()
    if bool(words) != (mode in ("expect", "write_baseline")):
        needs = "takes no further arguments" if words else "needs a command after --"
        raise UsageError(f"--{mode.replace('_', '-')} {needs}")
    if mode == "scenario":
        return _built_in(value, ticks or DEFAULT_TICKS, _seed(seed))
    if mode == "compare_combined":
        return _compare_combined(value)
    if mode == "expect":
        return _expect(value, words)
    refuse_inputs(value, words)
    hashes = _stream_of(words)
    write_file(value, "".join(f"{tick} {digest}\n" for tick, digest in enumerate(hashes)))
    return 0


def _seed(text: str | None) -> int:
    if text is None:
        return DEFAULT_SEED
    found = re.fullmatch(r"0[xX]([0-9a-fA-F]{1,32})|([0-9]{1,32})", text)
    if not found or (seed := int(found[1], 16) if found[1] else int(found[2])) >> 64:
        raise UsageError(f"--seed must be 0xHEX or decimal, of at most 64 bits, not {text!r}")
    return seed


def _report(scenario: str, a: list[str], b: list[str], labels: Sequence[str]) -> int:
    found = contract.first_difference(a, b)
    result = f"DIVERGED first_diff_tick={found[0]}" if found else f"OK ticks={len(a)}"
    x, y = found[1:] if found else labels
    say(f"detcheck scenario={scenario} result={result}\n  run-a: {x}\n  run-b: {y}")
    return int(bool(found))


def _built_in(name: str, ticks: int, seed: int) -> int:
    if name not in _SCENARIOS:
        raise UsageError(f"unknown scenario '{name}'; built in are {' and '.join(_SCENARIOS)}")
    a, b = (
        synthetic_hashes(ticks, seed),
        synthetic_hashes(ticks, seed, perturbed=name != "synthetic"),
    )
    # `build=Debug` is part of the line that CI scripts match.
    return _report(name, a, b, [f"{name}[seed={seed:#x} ticks={ticks} build=Debug]"] * 2)


def _run_both(programs: Sequence[str], arguments: Sequence[str]) -> int:
    for run, name in zip(RUNS, programs, strict=True):
        label = f"scenario run-{run.lower()}"
        say(begin_marker(run))
        # The child writes to our own stdout: some Windows CI runners pass on no other handle.
        with started([program(name), *arguments], label) as child:
            code = exit_code(child)
        say(end_marker(run, code))
        if code:
            raise DetlabError(failed(label, code))
    return 0


def _bounded(path: str, limit: int) -> tuple[str, bytes]:
    source = Source.of(path)
    if (source.size or 0) > limit:
        raise InputError(f"{source.name}: unbounded: the file is over {limit >> 20} MiB")
    return source.name, read_all(source, limit)


def _hashes_in(text: bytes, label: str) -> list[str]:
    return contract.checked_hashes(contract.bounded_lines(io.BytesIO(text)), label)


def _compare_combined(path: str) -> int:
    name, text = _bounded(path, _MAX_COMBINED_BYTES)
    a, b = (_hashes_in(run.text, f"scenario {run.name}") for run in split_combined(text, name))
    return _report("combined", a, b, ["run-a", "run-b"])


def _stream_of(command: Sequence[str]) -> list[str]:
    """Run a scenario, passing its output on unchanged."""

    def passed_on(lines: Iterator[bytes]) -> Iterator[bytes]:
        for line in filter(None, lines):
            with suppress(OSError):
                sys.stdout.buffer.write(line)
            yield line

    words = [program(command[0]), *command[1:]]
    with listened_to(words, "run", contract.bounded_lines) as (child, lines):
        try:
            hashes = contract.checked_hashes(passed_on(lines), "run")
        except InputError:
            # A crash explains a broken stream better than the stream does.
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.2)
            if child.returncode:
                raise DetlabError(failed("run", exit_code(child))) from None
            raise
        finally:
            say("", end="")
        if code := exit_code(child):
            raise DetlabError(failed("run", code))
    return hashes


def _expect(baseline: str, command: Sequence[str]) -> int:
    name, text = _bounded(baseline, contract.MAX_BASELINE_BYTES)
    expected = _hashes_in(text, f"baseline {name}")
    actual = _stream_of(command)
    if not (found := contract.first_difference(expected, actual)):
        return 0
    tick, old, new = found
    what = "hash mismatch" if tick < min(len(expected), len(actual)) else "stream length mismatch"
    click.echo(
        f"{what} at tick {tick} (first divergence)\n  baseline: {old}\n  run:      {new}", err=True
    )
    return 1
