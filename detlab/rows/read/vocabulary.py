"""Which words of two text logs are fixed, where the usual rule would not serve."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from detlab.rows.read.run import Run

_MOST_FORMS, _FIRST_LINES = 10_000, 20
_WORD = r"(?<![^\s\"'=])[^\s\"'=0-9]+"


def with_vocabulary(runs: list[Run]) -> list[Run]:
    if any(run.layout.style != "text" for run in runs):
        return runs
    if any(map(_has_too_many_forms, runs)):
        layout = msgspec.structs.replace(runs[0].layout, vocabulary=_common_words(runs))
    elif words := _side_words(runs[0], runs[-1]) + _side_words(runs[-1], runs[0]):
        layout = msgspec.structs.replace(runs[0].layout, side_words=words)
    else:
        return runs
    return [replace(run, layout=layout) for run in runs]


def _side_words(run: Run, other: Run) -> tuple[str, ...]:
    """Those that stand in many of its lines from the start on, and in none of the other's."""
    forms, form = run.sample.forms, run.sample.form
    others = {word for own in other.sample.forms for word in own.telling}
    first = {word for code in form[:_FIRST_LINES].tolist() for word in forms[code].telling}
    times = np.bincount(form)
    return tuple(
        word
        for word in sorted(first - others)[:_FIRST_LINES]
        if len(other)
        and 3 * times[[word in own.telling for own in forms]].sum() > max(len(form), 8)
    )


def _has_too_many_forms(run: Run) -> bool:
    """Each form costs as much as a few hundred lines, and random words make one of each line."""
    _, first = np.unique(run.sample.form, return_index=True)
    quarter = len(run.sample) // 4 + 1
    share_of_new = np.count_nonzero(first >= 3 * quarter) / quarter
    return bool(share_of_new > 0.1 and share_of_new * len(run) > _MOST_FORMS)


def _common_words(runs: Sequence[Run]) -> tuple[str, ...]:
    """The usual labels and the commonest words: few enough that their combinations are few."""
    lines = [run.lines.shown(row) for run in runs for row in range(run.head_rows)]
    words, labels = (
        Counter(word for line in lines for word in set(re.findall(regex, line)))
        for regex in (_WORD + r"(?![^\s\"'=])", _WORD + r"(?=\s*=|\s+[-+(]?[0-9]|(?<=:)\s)")
    )
    found = {word for word, times in words.most_common(10) if 20 * times > len(lines)}
    found |= {word for word, times in labels.most_common(100) if 400 * times > len(lines)}
    return tuple(sorted(found))
