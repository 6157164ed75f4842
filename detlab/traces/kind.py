"""Traces, as the registry knows them."""

from collections.abc import Sequence

from detlab.core.errors import UsageError
from detlab.core.kind import IGNORE, SCHEDULER, TOLERANCE, Call, Keywords, Kind, Option, Peek
from detlab.layouts.options import HEADER_FLAGS
from detlab.store.folder import is_export
from detlab.traces.format.detect import trace_role


def _is_trace(peek: Peek) -> bool:
    if peek.entries is None:
        return trace_role(peek.head) is not None
    # A folder with JSON documents and no log is a corpus.
    names = "/".join(peek.entries).lower()
    return ".jsonl" in names or ".ndjson" in names or ".json" not in names


def _implied(peeks: Sequence[Peek]) -> Keywords:
    answers = [peek for peek in peeks if trace_role(peek.head) == "impl"]
    if answers and (len(peeks) != 2 or answers != [peeks[1]]):
        raise UsageError(
            f"these inputs do not make one comparison: {answers[0].name} looks like an IMPL file, "
            "which comes after one golden log"
        )
    return {"replay": True} if answers else {}


def _replay(call: Call) -> Call:
    keywords = dict(call.keywords)
    if not keywords.pop("replay", False) or (len(call.inputs) == 1 and is_export(call.inputs[0])):
        return Call(call.function, call.inputs, keywords)
    if len(call.inputs) != 2:
        raise UsageError("--replay takes two files: GOLDEN IMPL")
    return Call("detlab:replay", call.inputs, keywords)


def _bindings(texts: Sequence[str]) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise UsageError("--bind takes NAME=STRUCT, as in --bind player=ServerPlayer")
    return dict(text.rsplit("=", 1) for text in texts)


TRACE = Kind(
    "trace",
    result="detlab.traces.result.comparison:TraceComparison",
    compare="detlab:compare_trace",
    help="Judge JSONL traces of hooked calls.\n\nGive logs, folders of logs, or an export.",
    usage="LOG [LOG ...]",
    inputs=None,
    options=[
        Option("--replay", None, "The two inputs are a golden log and an IMPL file.", selects=True),
        *TOLERANCE,
        IGNORE,
        Option("--strict-coverage", None, "Fail on any undeclared write or unstated hook."),
        Option("--validate", None, "Pass a valid log in which nothing was compared."),
        Option("--baseline", "EXPORT", "Fail only on what this earlier export lacks.", file=True),
        Option(
            "--layout", "FILE", "C structs or an offset table, to name bytes by field.", file=True
        ),
        Option(
            "--bind", "NAME=STRUCT", "The struct of a guard or region.", _bindings, multiple=True
        ),
        Option("--abi", "ABI", "For --layout: win32, win64, linux32, linux64, mips, a triple ..."),
        *HEADER_FLAGS,
        SCHEDULER,
    ],
    adapt=_replay,
    verdict_only={"keep_text": False},
    worker_module="detlab.traces.read.chunk",
    detect=_is_trace,
    implied=_implied,
    plot="detlab.views.plots.trace:draw",
    explorer="detlab.views.explorers.trace:TraceExplorer",
)
