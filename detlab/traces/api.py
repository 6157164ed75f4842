"""The entry points for traces."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Unpack

from detlab.core.comparison import Tabular
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.source import PathLike, Source, sources_at
from detlab.core.text import listing
from detlab.io.files import Chunk
from detlab.judge.paths import fold
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.layouts.options import HeaderOptions
from detlab.store.folder import is_export
from detlab.traces.folders import logs_in, unread_in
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


class Judging(HeaderOptions, total=False):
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
    """Read and validate the log at `path`, without judging it.

    `executor` is as for `compare_trace`.

    >>> dl.read_trace(dl.demo_data() / "compare.jsonl.gz").meta["format"]
    1
    """
    source = Source.of(path)
    return Trace(read_logs([source], Overrides(), executor)[0].under(Overrides()))


def compare_trace(
    log: PathLike | Trace,
    *more: PathLike | Trace,
    executor: Executor | None = None,
    keep_text: bool = True,
    **options: Unpack[Judging],
) -> TraceComparison:
    """Judge the `compare` records of `log` and any `more`: logs, folders of logs, or exports.

    The `options` are the flags of `detlab trace`:

    - `tolerance`: `{"*": {...}, "Hook": {...}}` as a dict, JSON text or a file. With `ftol` and
      `ftol_kind` it overrides each log's own policy.
    - `ignore`: paths whose values are left out, such as `ret.v.id`.
    - `strict_coverage`: fail on any undeclared write or unstated hook.
    - `validate`: pass a valid log in which nothing was compared.
    - `layout`, `bind`, `abi`: a file of structs, which guard or region is which struct, and the
      target. A header also takes `include`, `define`, `language`, `pack` and `enum_size`.
    - `baseline`: an export or a comparison whose divergences are known.

    `executor` is a `concurrent.futures` executor to read on. With `keep_text` false, a plain log
    is not copied into memory: that is quicker, but the file must stay as it is while the result
    is in use.

    >>> r = dl.compare_trace(dl.demo_data(), ftol=4, ftol_kind="ulp")
    >>> r.result, r.findings.hook[0]
    ('DIVERGED', 'Fleet::Raid')
    """
    given = [found for item in (log, *more) for found in logs_in(item)]
    exports = {i: _exported(item) for i, item in enumerate(given) if is_export(item)}
    if exports and len(given) == 1:
        chosen = _options(options, exports[0].options)
        unchanged = chosen == exports[0].options and not options.get("layout")
        return exports[0] if unchanged else _judged(exports[0].evidence, chosen, options)
    chosen = _options(options, Options(unread_folders=unread_in((log, *more))))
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
    """Judge the answers in the file `impl` against the calls in the log `golden`.

    Calls and answers are paired by `call_id`. `executor`, `keep_text` and the other `options` are
    those of `compare_trace`.

    >>> log = dl.demo_data() / "replace.jsonl.gz"
    >>> dl.replay(log, log).diffs.empty
    True
    """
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

        file = LayoutFile(path, given.get("bind") or {}, given.get("abi"), **_header_options(given))
        spans = ((s.regions or ()) + (s.guards or ()) for s in found.facts.shapes)
        names = [*(name for own in spans for name in own), *found.facts.guards]
        options = replace(options, layout=file.bound(dict.fromkeys([*names, *map(fold, names)])))
    return TraceComparison(found, options)


def _header_options(given: Mapping[str, Any]) -> Any:
    return {name: given[name] for name in HeaderOptions.__annotations__ if name in given}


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
    if not given.get("layout") and (
        stray := [
            name for name in ("bind", "abi", *HeaderOptions.__annotations__) if given.get(name)
        ]
    ):
        raise UsageError(f"--{stray[0].replace('_', '-')} needs --layout")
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
        if own != Overrides().then(overrides):
            stored = json.dumps(export.options.overrides.entries)
            stored += f" with {listing(own.ignore)} ignored" * bool(own.ignore)
            raise UsageError(
                f"{export.exported_to} was judged under the tolerance {stored}, and another input "
                "was not: give the one to use for all"
            )
    strict = chosen.strict_coverage or any(export.options.strict_coverage for export in exports)
    return replace(chosen, overrides=overrides, strict_coverage=strict)
