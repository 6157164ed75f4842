"""What may differ without being a diff, and the options by which the user sets that."""

import numbers
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta as Bounds
from msgspec import Struct

from detlab.core.errors import UsageError, did_you_mean
from detlab.core.source import PathLike, Source
from detlab.io.files import read_all
from detlab.judge.json_text import parse_json
from detlab.judge.paths import listed_patterns

Tolerance = Mapping[str, Mapping[str, Any]] | PathLike | None

FTOL_KINDS = ("abs", "rel", "ulp", "numeric")
POLICY_KEYS = ("ftol", "ftol_kind", "ptr", "unordered")
"""What a tolerance or a log may set."""
_CHOICES = {"ftol_kind": FTOL_KINDS, "ptr": ("ignore", "exact")}
_MAX_TOLERANCE_BYTES = 16 << 20


class Policy(Struct, frozen=True):
    ftol: Annotated[float, Bounds(ge=0, le=1.7976931348623157e308)] = 0.0
    ftol_kind: Literal["abs", "rel", "ulp", "numeric"] = "abs"
    ptr: Literal["ignore", "exact"] = "ignore"
    unordered: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Policies:
    """The policy of each name, such as a hook or a field."""

    named: dict[str, Policy] = field(default_factory=dict)
    default: Policy = field(default_factory=Policy)

    def __getitem__(self, name: str) -> Policy:
        return self.named.get(name, self.default)


@dataclass(frozen=True)
class Overrides:
    """Checked `--tolerance` JSON, with `--ftol` and `--ftol-kind` folded into `*`."""

    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls,
        tolerance: Tolerance,
        ftol: float | None = None,
        ftol_kind: str | None = None,
        ignore: str | Iterable[str] | None = None,
    ) -> "Overrides":
        given = _load(tolerance).items()
        entries = {name: _checked(entry, f"tolerance for {name!r}") for name, entry in given}
        flags = {"ftol": ftol, "ftol_kind": ftol_kind}
        if chosen := {key: value for key, value in flags.items() if value is not None}:
            entries["*"] = entries.get("*", {}) | _checked(chosen, "--ftol and --ftol-kind")
        return cls(entries, listed_patterns(ignore))

    def then(self, later: "Overrides") -> "Overrides":
        """With what `later` does not set kept as it is."""
        entries = {}
        for name in {**self.entries, **later.entries}:
            own = later.entries.get(name, {})
            replaced = {*later.entries.get("*", {}), *own}
            replaced |= {"ftol_kind"} if "ftol" in replaced else set()
            kept = {k: v for k, v in self.entries.get(name, {}).items() if k not in replaced}
            if kept or own:
                entries[name] = kept | own
        return Overrides(entries, tuple(dict.fromkeys(self.ignore + later.ignore)))

    def check_names(self, names: Collection[str], lack: str) -> None:
        """`lack` words the error for an entry that is none of `names`: "no log has the hook"."""
        for name in self.entries:
            if name != "*" and name not in names:
                raise UsageError(f"tolerance: {lack} {name!r}{did_you_mean(str(name), names)}")

    def over(self, own: Mapping[str, Policy]) -> Policies:
        """Laid over the policies that an input states for itself."""
        everywhere = self.entries.get("*", {})

        def merged(policy: Policy, entry: dict[str, Any]) -> Policy:
            changes = everywhere | entry
            if "unordered" in changes:
                changes["unordered"] = frozenset(changes["unordered"])
            return msgspec.structs.replace(policy, ignore=frozenset(self.ignore), **changes)

        default = merged(Policy(), {})
        named = {
            name: merged(own.get(name, Policy()), self.entries.get(name, {}))
            for name in (*own, *self.entries)
        }
        return Policies({name: p for name, p in named.items() if p != default}, default)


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
        loaded = parse_json(text, unique_keys=True)
    except ValueError as error:
        hint = "" if b'"' in text else "; if the shell removed its quotes, put it in a file"
        raise UsageError(f"{name}: not valid JSON: {error}{hint}") from None
    if not isinstance(loaded, dict):
        raise UsageError(f"{name}: not a JSON object")
    return loaded


def _checked(entry: Any, where: str) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise UsageError(f'{where}: expected an object, as in {{"*": {{"ftol": 1e-6}}}}')
    checked = dict(entry)
    for key, value in entry.items():
        if key == "coverage":
            raise UsageError(f"{where}: 'coverage' is the log's own statement and cannot be set")
        if key not in POLICY_KEYS:
            hint = did_you_mean(str(key), POLICY_KEYS)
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
