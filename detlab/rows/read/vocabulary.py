"""For a text log whose lines are all unlike: takes most of its words for values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from detlab.rows.read.run import Run

_MOST_FORMS = 10_000
_WORD = r"(?<![^\s\"'=])[^\s\"'=0-9]+"


def with_few_forms(runs: list[Run]) -> list[Run]:
    if not any(map(_has_too_many_forms, runs)):
        return runs
    layout = msgspec.structs.replace(runs[0].layout, vocabulary=_common_words(runs))
    return [replace(run, layout=layout) if run.layout.style == "text" else run for run in runs]


def _has_too_many_forms(run: Run) -> bool:
    """Each form costs as much as a few hundred lines, and random words make one of each line."""
    if run.layout.style != "text":
        return False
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
