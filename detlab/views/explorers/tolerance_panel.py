"""The form that judges again under another tolerance."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from detlab.core.errors import UsageError
from detlab.judge.advice import Advice
from detlab.judge.tolerance import FTOL_KINDS, Policy
from detlab.views.cells import line_text
from detlab.views.explorers.ui import Ui, controls, stack
from detlab.views.html import el


def _exact(ftol: float) -> str:
    return repr(ftol).removesuffix(".0")


class TolerancePanel:
    def __init__(
        self,
        noun: str,
        selected: Callable[[], str | None],
        advise: Callable[[str], Advice],
        apply: Callable[[str, dict[str, Any]], None],
    ) -> None:
        """`selected` names a hook or a field. The other two get such a name, or `*`."""
        self._noun, self._selected, self._advise, self._apply = noun, selected, advise, apply
        self._scope = "this"
        self._advice: dict[str, Advice] = {}

    def forget(self) -> None:
        """After the comparison was judged again."""
        self._advice.clear()

    @property
    def _name(self) -> str | None:
        return self._selected() if self._scope == "this" else "*"

    def _set_scope(self, scope: str) -> None:
        self._scope = scope

    def _change(self, **change: Any) -> None:
        if self._name is None:
            raise UsageError(f"no {self._noun} is selected")
        self._apply(self._name, change)

    def _use(self, ftol: str | float, kind: str) -> None:
        """The number and its kind are applied together: 4 ULP must not become 400 %."""
        try:
            number = float(ftol)
        except ValueError:
            raise UsageError(f"{ftol!r} is not a tolerance") from None
        self._change(ftol=number, ftol_kind=kind)

    def _set_pointers(self, exact: bool) -> None:
        self._change(ptr="exact" if exact else "ignore")

    def draw(self, ui: Ui, *more: Markup, pointers: bool = False) -> Markup:
        scopes = {word: f"{word} {self._noun}" for word in ("this", "every")}
        scope = el("label", "for ", ui.choice("scope", scopes, self._scope, self._set_scope))
        if (name := self._name) is None:
            return controls(scope, f"No {self._noun} is selected.", more)
        if name not in self._advice:
            self._advice[name] = self._advise(name)
        policies, effect, smallest, not_finite = self._advice[name]
        policy = policies[0] if policies else Policy()
        form = ui.form(
            self._use,
            ui.text_box("ftol", _exact(policy.ftol)),
            ui.choice("kind", {kind: kind for kind in FTOL_KINDS}, policy.ftol_kind),
            el("button", "Apply"),
        )
        in_force = len({(p.ftol, p.ftol_kind) for p in policies})
        now = f"{_exact(policy.ftol)} {policy.ftol_kind}"
        now = f"{in_force} different tolerances" if in_force > 1 else now
        offers = [
            ui.button(f"{_exact(ftol)} {kind}", self._use, ftol, kind, title="Use it")
            for kind, ftol in smallest.items()
        ]
        words = f"The smallest tolerance that passes every {'finite ' * not_finite}float:"
        if not offers:
            words = "No tolerance passes an infinity or nan." if not_finite else "No float differs."
        exact = ui.checkbox("exact pointers", policy.ptr == "exact", self._set_pointers)
        return stack(
            controls(scope, form, pointers and exact, more),
            controls(el("b", line_text(f"Under {now}, {effect}.")), el("span", words), offers),
        )
