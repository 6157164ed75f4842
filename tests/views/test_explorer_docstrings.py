"""The members of the explorers are held to the rules of all public names."""

import pytest
import test_docstrings as rules

from detlab.views.explorers import hashes, rows, tables, trace

EXPLORERS = hashes.HashExplorer, rows.RowsExplorer, tables.TablesExplorer, trace.TraceExplorer
MEMBERS = {
    f"{kind.__name__}.{name}": getattr(kind, name)
    for kind in EXPLORERS
    for name in (*kind._public, "select")
    if name != "observe"  # it is traitlets' own
}


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_is_explained_with_an_example(name, tmp_path, monkeypatch):
    monkeypatch.setitem(rules.PUBLIC, name, MEMBERS[name])
    rules.test_a_public_name_is_explained_with_an_example(name, tmp_path, monkeypatch)
