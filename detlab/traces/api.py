"""The entry points for traces."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from detlab.core.comparison import Tabular
from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import PathLike, Source, sources_at
from detlab.io.files import Chunk, head_of
from detlab.io.folders import entries
from detlab.judge.paths import fold
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.store.folder import is_export
from detlab.traces.format.detect import trace_role
from detlab.traces.format.places import CALL, HOOK
from detlab.traces.pairing.replay import read_replay
from detlab.traces.read import evidence
from detlab.traces.read.evidence import IMPL_LOG, Evidence
from detlab.traces.read.log_text import KeptText, kept
from detlab.traces.read.logs import LogBuilder, read_logs
from detlab.traces.result.baseline import Baseline
from detlab.traces.result.comparison import TraceComparison
from detlab.traces.result.options import Options
from detlab.traces.result.trace import Trace

_LOG_NAME = re.compile(r".*\.(jsonl|ndjson)(\.(gz|zst|xz|bz2))?", re.IGNORECASE)


class Judging(TypedDict, total=False):
    tolerance: Tolerance
    ftol: float | None
    ftol_kind: str | None
    ignore: str | Sequence[str] | None
    strict_coverage: bool
    validate: bool
    layout: PathLike | None
    bind: Mapping[str, str] | None
    abi: str | int | None
    baseline: PathLike | TraceComparison | None


def read_trace(path: PathLike, *, executor: Executor | None = None) -> Trace:
    """Read and validate one log."""
    source = Source.of(path)
    return Trace(read_logs([source], Overrides(), executor)[0].under(Overrides()))


def compare_trace(
    log: PathLike | Trace,
    *more: PathLike | Trace,
    executor: Executor | None = None,
    keep_text: bool = True,
    **options: Unpack[Judging],
) -> TraceComparison:
    """Judge the `compare` records of one or more logs, folders of logs, or exports.

    The keywords are the flags of `detlab trace`:

    - `tolerance`: `{"*": {...}, "Hook": {...}}` as a dict, JSON text or a file. With `ftol` and
      `ftol_kind` it overrides each log's own policy.
    - `strict_coverage`: fail on any undeclared write or unstated hook.
    - `validate`: pass a valid log in which nothing was compared.
    - `layout`, `bind`, `abi`: a file of structs, and which guard or region is which struct.
    - `baseline`: an export or a comparison whose divergences are known.
    """
    given = [found for item in (log, *more) for found in _logs_in(item)]
    exports = {i: _exported(item) for i, item in enumerate(given) if is_export(item)}
    if exports and len(given) == 1:
        chosen = _options(options, exports[0].options)
        unchanged = chosen == exports[0].options and not options.get("layout")
        return exports[0] if unchanged else _judged(exports[0].evidence, chosen, options)
    chosen = _options(options, Options(unread_folders=_subfolders((log, *more))))
    chosen = _beside(chosen, [*exports.values()], alone=len(exports) == len(given))
    known = [exports.get(i, item) for i, item in enumerate(given)]
    paths = [item for item in known if isinstance(item, str | os.PathLike)]
    read = iter(read_logs(sources_at(paths), chosen.overrides, executor, keep_text))
    parts = [item.evidence if isinstance(item, Tabular) else next(read) for item in known]
    return _judged(Evidence.of_all(parts), chosen, options)


def replay(
    golden: PathLike | Trace,
    impl: PathLike | Trace,
    *,
    executor: Executor | None = None,
    keep_text: bool = True,
    **options: Unpack[Judging],
) -> TraceComparison:
    """Judge an IMPL file's answers against a golden log. The keywords are `compare_trace`'s."""
    chosen = _options(options, Options())
    sources = iter(sources_at([item for item in (golden, impl) if not isinstance(item, Trace)]))

    def opened(item: PathLike | Trace, log: int) -> tuple[LogBuilder, Iterable[Chunk | KeptText]]:
        if not isinstance(item, Trace):
            return (builder := LogBuilder(next(sources), log)), builder.chunks()
        read = item.evidence.logs[0]
        builder = LogBuilder(read.source, log)
        builder.breaks = read.breaks
        return builder, kept(read.text).pieces(evidence.CHUNK_BYTES)

    (first, calls), (second, answers) = opened(golden, 0), opened(impl, IMPL_LOG)
    found = read_replay(first, second, (calls, answers), chosen.overrides, executor, keep_text)
    return _judged(found, chosen, options)


def _judged(found: Evidence, options: Options, given: Judging) -> TraceComparison:
    if path := given.get("layout"):
        from detlab.layouts.layout_file import LayoutFile

        file = LayoutFile(path, given.get("bind") or {}, given.get("abi"))
        spans = ((s.regions or ()) + (s.guards or ()) for s in found.facts.shapes)
        names = [*(name for own in spans for name in own), *found.facts.guards]
        options = replace(options, layout=file.bound(dict.fromkeys([*names, *map(fold, names)])))
    return TraceComparison(found, options)


def _exported(folder: Any) -> TraceComparison:
    from detlab.store.export import load_as

    return load_as(folder, TraceComparison)


def _options(given: Judging, earlier: Options) -> Options:
    """What is not given stays as it was."""
    for name in given.keys() - Judging.__annotations__.keys():
        raise UsageError(f"unknown option {name!r}{did_you_mean(name, Judging.__annotations__)}")
    changes: dict[str, Any] = {}
    tolerance = (
        given.get("tolerance"),
        given.get("ftol"),
        given.get("ftol_kind"),
        given.get("ignore"),
    )
    if any(part is not None for part in tolerance):
        changes["overrides"] = overrides = earlier.overrides.then(Overrides.parse(*tolerance))
        changes["shim_under_any_tolerance"] = False
        if CALL.is_under(overrides.ignore) or HOOK.is_under(overrides.ignore):
            raise UsageError(
                "--ignore takes paths of values, such as ret.v.id, and not whole calls"
            )
    changes |= {flag: True for flag in ("strict_coverage", "validate") if given.get(flag)}
    if not given.get("layout") and (given.get("bind") or given.get("abi")):
        raise UsageError("--bind and --abi need --layout")
    if (known := given.get("baseline")) is not None:
        old = known if isinstance(known, TraceComparison) else _exported(known)
        name = old.exported_to.name if old.exported_to else old.evidence.log_names[0]
        changes["baseline"] = Baseline.of(name, old.verdicts, old.hook_coverage)
    return replace(earlier, **changes)


def _beside(chosen: Options, exports: list[TraceComparison], *, alone: bool) -> Options:
    """An export must not pass just because another input stands beside it."""
    wanted = [export.options.overrides.then(chosen.overrides) for export in exports]
    overrides = wanted[0] if alone else chosen.overrides
    for export, own in zip(exports, wanted, strict=True):
        if own.entries != Overrides().then(overrides).entries:
            stored = json.dumps(export.options.overrides.entries)
            raise UsageError(
                f"{export.exported_to} was judged under the tolerance {stored}, and another input "
                "was not: give the one to use for all"
            )
    strict = chosen.strict_coverage or any(export.options.strict_coverage for export in exports)
    return replace(chosen, overrides=overrides, strict_coverage=strict)


def _is_log(path: Path) -> bool:
    """By its name, or by its content as with `run.jsonl.1`."""
    named = bool(_LOG_NAME.fullmatch(path.name))
    return not path.is_dir() and (
        named or (path.is_file() and trace_role(head_of(path)) == "trace")
    )


def _subfolders(items: Iterable[Any]) -> tuple[str, ...]:
    paths = (Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike))
    inside = (p for path in paths if path.is_dir() and not is_export(path) for p in entries(path))
    return tuple(sorted(p.name for p in inside if p.is_dir()))


def _logs_in(item: PathLike | Trace) -> Sequence[PathLike | Trace]:
    if isinstance(item, list | tuple):
        return [found for member in item for found in _logs_in(member)]
    if isinstance(item, Trace):
        return [item]
    if not isinstance(item, str | os.PathLike):
        raise UsageError(f"expected a path or a Trace, not {type(item).__name__}")
    if not (folder := Path(item).expanduser()).is_dir() or is_export(folder):
        return [item]
    if not (logs := list(filter(_is_log, entries(folder)))):
        raise InputError(f"{folder} is a folder with no .jsonl log in it, and not an export")
    return logs
