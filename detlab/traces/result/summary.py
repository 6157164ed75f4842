"""What a trace comparison says: verdict, where to look, and what was not checked."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from detlab.core.arrays import grouped
from detlab.core.contrast import why_text
from detlab.core.summary import (
    Case,
    Role,
    Section,
    Summary,
    list_section,
    table_section,
    unchecked_section,
)
from detlab.core.text import clip, count, listing
from detlab.explain.forms import finding_line
from detlab.traces.read.columns import Problems
from detlab.traces.read.evidence import Evidence
from detlab.traces.result.coverage import RISKS, HookCoverage
from detlab.traces.result.field_names import spell

if TYPE_CHECKING:
    from detlab.traces.result.comparison import TraceComparison


def trace_summary(r: TraceComparison, rows: int) -> Summary:
    problems = problem_sections(r.evidence, *r.all_problems, rows)
    sections = [
        *problems[:1],
        *_news(r, rows),
        findings_section(r, rows),
        _first_diffs(r, rows),
        _hooks(r, rows),
        guard_section(r, rows),
        *problems[1:],
        _logs(r, rows),
        not_checked(r, rows),
    ]
    return Summary(r.result, headline(r), list(filter(None, sections)))


def headline(r: TraceComparison) -> str:
    total, parts = r.verdicts.total, []
    if r.result == "INVALID":
        invalid = r.invalid_records
        parts.append(count(invalid, "invalid record") if invalid else "a log cannot be used")
    if r.news:
        parts.append(f"{count(len(r.news.lines), 'thing')} new" if r.news.lines else "nothing new")
        parts[-1] += " since the baseline"
        if r.news.lost:
            parts[-1] += f", but this run does not compare {listing(r.news.lost, 3)}"
    if total.diverged:
        hooks = sum(counts.diverged > 0 for counts in r.verdicts.by_hook.values())
        compared = count(total.compared, "compared call")
        parts.append(f"{total.diverged:,} of {compared} diverged, in {count(hooks, 'hook')}")
    elif r.all_ignored and total.compared:
        parts.append("every output is ignored")
    elif total.compared:
        parts.append(f"no divergence in {count(total.compared, 'compared call')}")
    elif r.result == "VALID":
        parts.append(f"{count(total.calls, 'valid call')}, none of them compared")
    elif total.calls:
        parts.append(f"none of {count(total.calls, 'call')} is in compare mode")
        if len(r.evidence.judged_logs) == 2:
            parts.append("detlab diff A B compares one log's calls with the other's")
    if r.contradicted:
        parts.append(f"a guard contradicts the 'complete' claim of {listing(r.contradicted, 3)}")
    if r.fails_strict_coverage:
        parts.append(
            f"strict coverage fails on {count(total.undeclared_writes, 'undeclared write')} "
            f"and {count(len(r.unstated), 'unstated hook')}"
        )
    elif total.undeclared_writes:
        parts.append(f"guards caught {count(total.undeclared_writes, 'undeclared write')}")
    if warnings := r.totals["warnings"]:
        parts.append(count(warnings, "warning"))
    text = f"{'; '.join(parts)} ({listing(r.evidence.log_names, 3)})."
    if entries := r.options.overrides.entries:
        text += f" Tolerance changed to {clip(json.dumps(entries), 160)}."
    return text


def problem_sections(
    evidence: Evidence, problems: Problems, reasons: list[str], rows: int
) -> list[Section]:
    """Invalid records and warnings, with one line for each distinct reason."""

    def section(title: str, own: Problems, role: Role) -> Section:
        groups = grouped(own.log.astype(np.int64) * len(reasons) + own.reason)
        shown = sorted(groups.values(), key=lambda places: places[0])[:rows]

        def lines() -> Iterator[str]:
            for places in shown:
                first, name = places[0], evidence.log_names[own.log[places[0]]]
                where = f"{name} line {own.line[first]}" if own.line[first] else name
                more = f" (and {count(len(places) - 1, 'more line')})" if len(places) > 1 else ""
                yield f"{where}: {reasons[own.reason[first]]}{more}"

        total = len(shown) + len(own) - sum(map(len, shown))
        return list_section(title, lines(), total=total, most=rows, where=".problems", role=role)

    invalid = problems.invalid
    return [
        section("Invalid records", problems.take(invalid), "lead"),
        section("Warnings", problems.take(~invalid), "detail"),
    ]


def _news(r: TraceComparison, rows: int) -> Iterator[Section]:
    if r.news and r.options.baseline:
        title = f"New since the baseline {r.options.baseline.name}"
        yield list_section(title, r.news.lines, total=len(r.news.lines), most=rows)


def findings_section(r: TraceComparison, rows: int) -> Section:
    def lines() -> Iterator[str]:
        for f in r.first_findings(rows):
            known = "[known] " if r.news and (f.group, f.path) not in r.news.fields else ""
            yield known + finding_line(f, "call")

    title, total = "Findings, the likely origin first", len(r.verdicts.by_field)
    return list_section(title, lines(), total=total, most=rows, where=".findings")


def _first_diffs(r: TraceComparison, rows: int) -> Section:
    header = ["hook", "path", "call_id", "why", "orig", "ours"]
    header += ["log"] * (len(r.evidence.judged_logs) > 1)
    firsts = np.array([finding.first_pair for finding in r.first_findings(rows)], np.int64)
    diffs = (diff | {"why": why_text(diff)} for diff in r.diffs_of(firsts).to_pylist())
    examples = [[diff[name] for name in header] for diff in diffs]
    total = len(r.verdicts.by_field)
    return table_section(
        "First diffs", header, examples, total=total, most=rows, where=".diffs", role="diffs"
    )


def _hooks(r: TraceComparison, rows: int) -> Section:
    called = [(hook, counts) for hook, counts in r.verdicts.by_hook.items() if counts.calls]
    called.sort(key=lambda item: (-item[1].diverged, -item[1].undeclared_writes))
    cells = (
        [
            *(hook, c.calls, c.compared),
            c.diverged if c.compared else None,
            c.undeclared_writes if c.guarded_calls else None,
            r.hook_coverage[hook].verdict,
            _outputs(r.hook_coverage[hook]) if c.compared else None,
        ]
        for hook, c in called
    )
    header = [
        "hook",
        "calls",
        "compared",
        "diverged",
        "undeclared writes",
        "coverage",
        "compared on",
    ]
    claims = ((hook, r.hook_coverage[hook]) for hook, _ in called[:rows])
    whys = [f"{hook} is {c.state}: {c.why}" for hook, c in claims if c.why]
    return table_section(
        "Hooks", header, cells, total=len(called), most=rows, where=".hooks", lines=whys
    )


def _outputs(coverage: HookCoverage) -> str:
    return listing([*["ret"] * coverage.returns, *coverage.regions], 3) or "nothing"


def _logs(r: TraceComparison, rows: int) -> Section:
    lines = []
    for name, log in zip(r.evidence.log_names, r.evidence.logs, strict=True):
        if about := [f"{k} {v}" for k, v in log.meta.about.items() if not isinstance(v, dict)]:
            lines.append(f"{name}: {', '.join(about)}")
    return list_section(
        "Recorded from", lines, total=len(lines), most=rows, where="the JSON", role="detail"
    )


def guard_section(r: TraceComparison, rows: int) -> Section:
    spelled = partial(spell, r.options.layout)
    lines = []
    hits: list[tuple[Any, ...]] = []
    for hook, coverage in r.hook_coverage.items():
        if only := coverage.only_original:
            spans = [spelled(*span) for span in only[:rows]] + [""] * len(only[rows:])
            lines.append(f"{hook}: ONLY the original writes these: {listing(spans, rows)}")
        for name, start, stop in coverage.hit:
            sides = coverage.guards[name].sides().values()
            times = ["not watched" if spans is None else spans[start, stop] for spans in sides]
            hits.append((hook, (name, start, stop), *times))
    cells = ((hook, spelled(*span), *times) for hook, span, *times in hits)
    header = ["hook", "bytes", "by the original", "by ours"]
    if len(lines) > rows:
        lines[rows:] = [f"and likewise in {count(len(lines) - rows, 'more hook')}: see .coverage"]
    return table_section(
        "Undeclared writes",
        header,
        cells,
        total=len(hits),
        most=rows,
        where=".guard_hits",
        lines=lines,
    )


def not_checked(r: TraceComparison, rows: int) -> Section:
    verdicts, coverage, total = r.verdicts, r.hook_coverage, r.verdicts.total
    counts, lines = verdicts.by_hook, []

    def name(what: str, names: list[str]) -> None:
        if names:
            lines.append(f"{what}: {listing([clip(n, 80) for n in names], rows)}")

    if invalid := r.invalid_records:
        lines.append(f"{count(invalid, 'invalid record')}, which may hide a divergence")
    if total.calls > total.compared:
        lines.append(f"{count(total.calls - total.compared, 'call')} in trace or replace mode")
    compared_logs = {log for (log, _), c in verdicts.by_log_and_hook.items() if c.compared}
    logs = r.evidence.judged_log_names
    name("logs with no compared call", [n for i, n in enumerate(logs) if i not in compared_logs])
    name(
        "hooks with no compared call", [h for h, c in counts.items() if c.calls and not c.compared]
    )
    name(
        "subfolders and hidden files, which are not searched for logs",
        list(r.options.unread_folders),
    )
    invalid_hooks = {hook for log in r.evidence.judged_logs for hook in log.invalid_hooks}
    idle = [
        h
        for h in {**counts, **dict.fromkeys(sorted(invalid_hooks - {""}))}
        if h not in counts or not counts[h].calls
    ]
    name(
        "hooks that were called, but whose records are all invalid",
        [h for h in idle if h in invalid_hooks],
    )
    unseen = "hooks with no valid record" if "" in invalid_hooks else "hooks never called"
    name(unseen, [h for h in idle if h not in invalid_hooks])
    if any("another snapshot" in reason for reason in r.evidence.facts.reasons):
        lines.append("whether ours does the same work where it began from another `before`")
    if r.evidence.replay and len({source.sha256 or id(source) for source in r.sources}) == 1:
        lines.append("any port: the IMPL file is the golden log, byte for byte")
    name("compared by the baseline, and not by this run", r.news.lost if r.news else [])
    if ignored := r.options.overrides.ignore:
        hidden = count(int(verdicts.ignored.sum()), "differing value")
        lines.append(f"ignored on request, with {hidden}: {listing(ignored, 40)}")
    mute = [
        h for h, c in counts.items() if c.compared > c.diverged and h not in r.hooks_with_output
    ]
    name("hooks whose compared calls have no output at all", mute)
    if total.tolerated:
        lines.append(f"{count(total.tolerated, 'value')} passed only through tolerance")
    if verdicts.ignored_pointers:
        pointers = count(verdicts.ignored_pointers, "pointer")
        lines.append(f"{pointers} differed, and the policy ignores that")
    name("coverage unstated, so what they miss is unknown", r.unstated)
    unwatched = [h for h, c in counts.items() if c.calls and not c.guarded_calls]
    name("not watched by a guard, so writes outside their regions are unseen", unwatched)
    partly = [h for h, c in counts.items() if 0 < c.guarded_calls < c.calls]
    name("watched by a guard in only some calls", partly)
    capped = [f"{h} ({c.unlisted_writes:,})" for h, c in coverage.items() if c.unlisted_writes]
    name("undeclared writes cut from a capped list", capped)
    lines += _unmodelled(coverage, rows)
    lines.append("anything that no hook saw, or that no region or guard covers")
    return unchecked_section(lines)


def _unmodelled(coverage: dict[str, HookCoverage], rows: int) -> Iterator[str]:
    """Every effect of high risk, and as many others as fit."""
    admitted: dict[tuple[str, str], list[str]] = defaultdict(list)
    for hook, own in coverage.items():
        for note in own.unmodelled:
            remarks = f": {note.why}" * bool(note.why) + f" [{note.mitigation}]" * bool(
                note.mitigation
            )
            admitted[note.risk, note.what + remarks].append(hook)
    most = max(rows, sum(risk == "high" for risk, _ in admitted))
    for risk, what in sorted(admitted, key=lambda effect: RISKS.index(effect[0]))[:most]:
        yield f"{listing(admitted[risk, what], 3)}: ({risk} risk) {what}"
    if len(admitted) > most:
        yield f"{count(len(admitted) - most, 'more effect')} of lower risk: see .unmodelled"


def hook_cases(r: TraceComparison) -> Iterator[Case]:
    findings = defaultdict(list)
    for finding in r.all_findings:
        findings[finding.group].append(finding)
    for hook, counts in r.verdicts.by_hook.items():
        coverage = r.hook_coverage[hook]
        faults = [f"{f.path}: {f.cause}, {f.detail}" for f in findings[hook]]
        if coverage.contradicted:
            faults.append("a guard contradicts its 'complete' claim")
        if r.options.strict_coverage and (counts.undeclared_writes or hook in r.unstated):
            faults.append("fails strict coverage")
        if r.news and (new := [line for line in r.news.lines if line.startswith(f"{hook}: ")]):
            yield Case(hook, "failure", "; ".join(new))
        elif faults:
            known = "known from the baseline: " if r.news else ""
            yield Case(hook, "skipped" if r.news else "failure", known + "; ".join(faults))
        elif not counts.compared or hook not in r.hooks_with_output:
            yield Case(hook, "skipped", "not checked: no output was compared")
        elif r.result == "INVALID":
            yield Case(hook, "skipped", "not fully checked: the log has invalid records")
        else:
            yield Case(hook, None)
