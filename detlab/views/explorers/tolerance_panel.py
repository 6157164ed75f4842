"""The trace explorer's tab that judges again under another tolerance."""

from __future__ import annotations

import json
from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from detlab.core.errors import UsageError
from detlab.judge.tolerance import FTOL_KINDS, Overrides, Policy
from detlab.judge.types import is_float, is_mixed
from detlab.views.explorers.base import controls, markup, set_notice
from detlab.views.html import scoped, text

if TYPE_CHECKING:
    from detlab.views.explorers.trace import TraceExplorer


class TolerancePanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer = explorer
        narrow = {"style": {"description_width": "initial"}, "layout": {"width": "135px"}}
        self.scope = widgets.Dropdown(
            options=["this hook", "every hook"], description="for", **narrow
        )
        self.ftol = widgets.FloatText(description="ftol", **narrow)
        self.kind = widgets.Dropdown(options=FTOL_KINDS, description="kind", **narrow)
        self.exact = widgets.Checkbox(
            description="exact pointers", indent=False, layout={"width": "130px"}
        )
        explorer.watch(self.scope, self.refresh)
        explorer.watch(self.ftol, lambda: self._apply_floats(self.ftol.value))
        explorer.watch(self.kind, self._change_kind)
        explorer.watch(self.exact, self._apply_pointers)
        self._use = explorer.button("Use the smallest", lambda: self._apply_floats(self._smallest))
        self._smallest: float | None = None
        self._advice, self._refusal = markup(), markup()
        reset = explorer.button("Reset", explorer.reset_tolerance, "Back to the comparison's own")
        apply = explorer.button("Apply", lambda: self._apply_floats(self.ftol.value))
        row = controls(self.scope, self.ftol, self.kind, apply, self.exact, self._use, reset)
        self.widget = widgets.VBox([row, self._refusal, self._advice])

    @property
    def _hook(self) -> int | None:
        return self._explorer.hook if self.scope.value == "this hook" else None

    @property
    def _policy(self) -> Policy:
        """What is in force for the chosen scope."""
        r, hook = self._explorer.result, self._hook
        if hook is None:
            shared = set(r.verdicts.policies)
            return shared.pop() if len(shared) == 1 else r.evidence.logs[0].policies.default
        rows = r.evidence.rows_of_hook.get(hook)
        log = r.evidence.logs[0 if rows is None else r.evidence.log_of[rows[0]]]
        return log.policies[r.evidence.hooks[hook]]

    def _apply(self, change: dict[str, Any]) -> None:
        r = self._explorer.result
        name = "*" if self._hook is None else r.evidence.hooks[self._hook]
        try:
            self._explorer.set_tolerance(
                r.options.overrides.then(Overrides({name: change})).entries
            )
        except UsageError as error:  # shown here, because the top of the explorer is out of sight
            set_notice(self._refusal, str(error), "dl-error")

    def _apply_floats(self, ftol: float | None) -> None:
        self._apply({"ftol": ftol, "ftol_kind": self.kind.value})

    def _apply_pointers(self) -> None:
        self._apply({"ptr": "exact" if self.exact.value else "ignore"})

    def _change_kind(self) -> None:
        # Nothing is judged until a number is given: 4 ULP must not become 400 %.
        with self._explorer.quietly():
            self.ftol.value = 0.0
        self._advise()

    def refresh(self) -> None:
        policy = self._policy
        with self._explorer.quietly():
            self.ftol.value, self.kind.value = policy.ftol, policy.ftol_kind
            self.exact.value = policy.ptr == "exact"
            self.scope.disabled = self._explorer.hook is None
        self._advise()

    def _advise(self) -> None:
        r, hook, policy = self._explorer.result, self._hook, self._policy
        evidence, pairs = r.evidence, r.evidence.facts.pairs
        chosen = is_float(pairs.kind) & (~is_mixed(pairs.kind) | (self.kind.value == "numeric"))
        if hook is not None:
            chosen &= evidence.hook_of.take(pairs.row) == hook
        any_float = chosen.any()
        finite = np.isfinite(pairs.orig.view(np.float64)) & np.isfinite(pairs.ours.view(np.float64))
        hopeless = (chosen & ~finite).any()
        floats = pairs.floats(np.flatnonzero(chosen := chosen & finite))
        smallest = {kind: floats.smallest_ftol(kind) for kind in FTOL_KINDS[:3]}
        self._smallest = smallest.get(self.kind.value, smallest["abs"]) if chosen.any() else None
        self._use.disabled = self._smallest is None
        whose = "all hooks" if hook is None else evidence.hooks[hook]
        counts = r.verdicts.total if hook is None else r.verdicts.by_hook[whose]
        passing = [f"{_exact(ftol)} {kind}" for kind, ftol in smallest.items() if ftol is not None]
        every = "every finite float" if hopeless else "every float"
        advice = f"The smallest tolerance that passes {every}: {', or '.join(passing)}."
        if not chosen.any() or not passing:
            advice = (
                "No tolerance passes an infinity or nan."
                if any_float
                else "No compared float differs."
            )
        shapes = zip(evidence.facts.shapes, r.verdicts.policies, strict=True)
        in_force = {(p.ftol, p.ftol_kind) for s, p in shapes if hook is None or s.hook == whose}
        now = f"Under {_exact(policy.ftol)} {policy.ftol_kind}, "
        if len(in_force) > 1:
            now = f"Under {len(in_force)} different tolerances, "
        now += f"{counts.diverged:,} of {counts.compared:,} calls of {whose} diverge."
        as_json = escape(json.dumps(r.options.overrides.entries))
        set_notice(self._refusal, "")
        self._advice.value = scoped(
            f"<div><b>{text(now)}</b> {text(advice)}</div>"
            f'<div>As JSON for --tolerance: <code style="user-select: all">{as_json}</code></div>'
        )


def _exact(ftol: float) -> str:
    return repr(ftol).removesuffix(".0")
