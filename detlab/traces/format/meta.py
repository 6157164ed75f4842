"""A log's `meta` record."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from detlab.core.text import quoted
from detlab.judge.tolerance import POLICY_KEYS, Policy
from detlab.traces.format.diagnose import InvalidRecord, converted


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

    @property
    def about(self) -> dict[str, Any]:
        """What it says of the run, such as its build and its executable."""
        return {k: v for k, v in self.raw.items() if k not in ("format", "hooks", "inline_max")}


def parse_meta(raw: Any) -> Meta:
    meta = Meta(converted(raw, dict[str, Any], "meta"))
    version = raw.get("format")
    if type(version) is not int or version != 1:
        found = f"is {quoted(json.dumps(version))}" if "format" in raw else "is absent"
        raise InvalidRecord(f"meta.format {found}, and this detlab reads only format 1")
    for hook, entry in converted(raw.get("hooks", {}), dict[str, Any], "meta.hooks").items():
        path = f"meta.hooks.{hook}"
        stated = converted(entry, dict[str, Any], path).keys() & POLICY_KEYS
        meta.policies[hook] = converted({key: entry[key] for key in stated}, Policy, path)
        claim = converted(entry.get("coverage"), Claim | None, f"{path}.coverage")
        meta.claims[hook] = claim or Claim()
        known = (*POLICY_KEYS, "coverage")
        meta.unknown_keys += [f"{path}.{key}" for key in entry if key not in known]
    return meta
