"""Every public function and member explains each argument, and has an example that holds."""

import doctest
import inspect
import re

import pytest

import detlab as dl
from detlab.core.comparison import Tabular


def members(kind):
    if issubclass(kind, Tabular):
        return kind.public_names()
    return [name for name in vars(kind) if not name.startswith("_")]


def public():
    for module in (dl, dl.record):
        for name in module.__all__:
            found = getattr(module, name)
            if callable(found):
                yield name, found
            for member in members(found) if inspect.isclass(found) else ():
                owners = [base for base in found.__mro__ if member in vars(base)]
                # An override without a docstring stands under its base's.
                owner = next((base for base in owners if getattr(base, member).__doc__), found)
                yield f"{owner.__name__}.{member}", getattr(owner, member, None)


PUBLIC = dict(public())


def arguments(found):
    if inspect.isclass(found) and issubclass(found, Tabular | Exception):
        return []  # users get these, and do not make them
    parameters = inspect.signature(found).parameters if callable(found) else ()
    return [name for name in parameters if name != "self"]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_explained_with_an_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name]) or ""
    assert [a for a in arguments(PUBLIC[name]) if not re.search(rf"`\*{{0,2}}{a}`", text)] == []
    example = doctest.DocTestParser().get_doctest(text, {"dl": dl}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.DocTestRunner(verbose=False, optionflags=flags).run(example)
    assert tried and not failed


def test_tab_completion_offers_only_what_is_public(demo):
    assert {"diffs", "ok", "with_tolerance"} <= set(dir(demo))
    assert not {"evidence", "verdicts", "stored", "options"} & set(dir(demo))
