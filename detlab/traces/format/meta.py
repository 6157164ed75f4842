"""A log's `meta` record, and the tolerance that the user lays over it."""

import json
import numbers
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta as Bounds
from msgspec import Struct

from detlab.core.errors import UsageError, did_you_mean
from detlab.core.source import PathLike, Source
from detlab.core.text import quoted
from detlab.io.files import read_all
from detlab.traces.format.diagnose import InvalidRecord, converted, parse_record

Tolerance = Mapping[str, Mapping[str, Any]] | PathLike | None

FTOL_KINDS = ("abs", "rel", "ulp", "numeric")
_CHOICES = {"ftol_kind": FTOL_KINDS, "ptr": ("ignore", "exact")}
_MAX_TOLERANCE_BYTES = 16 << 20


class Policy(Struct, frozen=True):
    ftol: Annotated[float, Bounds(ge=0, le=1.7976931348623157e308)] = 0.0
    ftol_kind: Literal["abs", "rel", "ulp", "numeric"] = "abs"
    ptr: Literal["ignore", "exact"] = "ignore"
    unordered: frozenset[str] = frozenset()


class Unmodelled(Struct):
    what: str
    risk: Literal["low", "medium", "high"]
    why: str = ""
    mitigation: str = ""


class Claim(Struct):
    """What a hook says about the writes that it does not model."""

    state: Literal["complete", "partial", "unstated"] = "unstated"
    why: str = ""
    unmodelled: list[Unmodelled] = []


@dataclass
class Meta:
    raw: dict[str, Any] = field(default_factory=dict)
    policies: dict[str, Policy] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)
    unknown_keys: list[str] = field(default_factory=list)


def parse_meta(raw: Any) -> Meta:
    meta = Meta(converted(raw, dict[str, Any], "meta"))
    version = raw.get("format")
    if type(version) is not int or version != 1:
        found = f"is {quoted(json.dumps(version))}" if "format" in raw else "is absent"
        raise InvalidRecord(f"meta.format {found}, and this detlab reads only format 1")
    for hook, entry in converted(raw.get("hooks", {}), dict[str, Any], "meta.hooks").items():
        path = f"meta.hooks.{hook}"
        meta.policies[hook] = converted(entry, Policy, path)
        claim = converted(entry.get("coverage"), Claim | None, f"{path}.coverage")
        meta.claims[hook] = claim or Claim()
        known = (*Policy.__struct_fields__, "coverage")
        meta.unknown_keys += [f"{path}.{key}" for key in entry if key not in known]
    return meta


@dataclass(frozen=True)
class Policies:
    """The policy of every hook of one log."""

    named: dict[str, Policy] = field(default_factory=dict)
    default: Policy = field(default_factory=Policy)

    def __getitem__(self, hook: str) -> Policy:
        return self.named.get(hook, self.default)


@dataclass(frozen=True)
class Overrides:
    """Checked `--tolerance` JSON, with `--ftol` and `--ftol-kind` folded into `*`."""

    entries: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def parse(
        cls, tolerance: Tolerance, ftol: float | None = None, ftol_kind: str | None = None
    ) -> "Overrides":
        given = _load(tolerance).items()
        entries = {hook: _checked(entry, f"tolerance for {hook!r}") for hook, entry in given}
        flags = {"ftol": ftol, "ftol_kind": ftol_kind}
        if chosen := {key: value for key, value in flags.items() if value is not None}:
            entries["*"] = entries.get("*", {}) | _checked(chosen, "--ftol and --ftol-kind")
        return cls(entries)

    def then(self, later: "Overrides") -> "Overrides":
        """With what `later` does not set kept as it is."""
        entries = {}
        for hook in {**self.entries, **later.entries}:
            own = later.entries.get(hook, {})
            replaced = {*later.entries.get("*", {}), *own}
            replaced |= {"ftol_kind"} if "ftol" in replaced else set()
            kept = {k: v for k, v in self.entries.get(hook, {}).items() if k not in replaced}
            if kept or own:
                entries[hook] = kept | own
        return Overrides(entries)

    def check_hooks(self, hooks: Collection[str]) -> None:
        for hook in self.entries:
            if hook != "*" and hook not in hooks:
                raise UsageError(
                    f"tolerance: no log has the hook {hook!r}{did_you_mean(str(hook), hooks)}"
                )

    def over(self, meta: Meta) -> Policies:
        everywhere = self.entries.get("*", {})

        def merged(own: Policy, entry: dict[str, Any]) -> Policy:
            changes = everywhere | entry
            if "unordered" in changes:
                changes["unordered"] = frozenset(changes["unordered"])
            return msgspec.structs.replace(own, **changes)

        default = merged(Policy(), {})
        named = {
            hook: merged(meta.policies.get(hook, Policy()), self.entries.get(hook, {}))
            for hook in (*meta.policies, *self.entries)
        }
        return Policies({hook: p for hook, p in named.items() if p != default}, default)


def _load(tolerance: Tolerance) -> Mapping[str, Any]:
    if tolerance is None or isinstance(tolerance, Mapping):
        return tolerance or {}
    if not isinstance(tolerance, str | os.PathLike):
        raise UsageError('tolerance: expected a dict such as {"*": {"ftol": 1e-6}}, or a file')
    if isinstance(tolerance, str) and tolerance.lstrip(" '").startswith(("{", "[")):
        name, text = "tolerance", tolerance.strip(" '").encode("utf-8", "surrogatepass")
    else:
        source = Source.of(tolerance)
        name, text = source.name, read_all(source, _MAX_TOLERANCE_BYTES)
    try:
        return parse_record(text + b"\n")
    except InvalidRecord as error:
        hint = "" if b'"' in text else "; if the shell removed its quotes, put it in a file"
        raise UsageError(f"{name}: {error}{hint}") from None


def _checked(entry: Any, where: str) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise UsageError(f'{where}: expected an object, as in {{"*": {{"ftol": 1e-6}}}}')
    checked = dict(entry)
    for key, value in entry.items():
        if key == "coverage":
            raise UsageError(f"{where}: 'coverage' is the log's own statement and cannot be set")
        if key not in Policy.__struct_fields__:
            hint = did_you_mean(str(key), Policy.__struct_fields__)
            raise UsageError(f"{where}: unknown key {key!r}{hint}")
        if key in _CHOICES and value not in _CHOICES[key]:
            hint = did_you_mean(str(value), _CHOICES[key])
            raise UsageError(f"{where}: unknown {key} {value!r}{hint}")
    if "ftol" in entry:
        ftol = entry["ftol"]
        real = isinstance(ftol, numbers.Real) and not isinstance(ftol, bool)
        if not real or not 0 <= ftol < 1e308:
            raise UsageError(f"{where}: ftol must be a finite number from 0 up, not {ftol!r}")
        checked["ftol"] = float(ftol)
    elif "ftol_kind" in entry:
        raise UsageError(f"{where}: ftol_kind needs its ftol, or 4 ULP could become 400 %")
    if "unordered" in entry:
        paths = entry["unordered"]
        if not isinstance(paths, list | tuple | set) or not all(isinstance(p, str) for p in paths):
            raise UsageError(f"{where}: unordered must be a list of paths")
        checked["unordered"] = sorted(paths)
    return checked
