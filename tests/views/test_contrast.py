"""Two values that differ never look alike."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import call, i32, judge, tv
from screen import marks, soup

import detlab as dl
from detlab.core.contrast import contrast
from detlab.views import pages
from detlab.views.ci import render_markdown

texts = st.text(st.sampled_from('ab 1.\\n\n\t\u00e9e\u0301\u00a0"-'), max_size=12)


@given(texts, texts, texts, texts, st.sampled_from([1, 30, 400]), st.sampled_from([20, 72]))
def test_unequal_texts_are_shown_unequal_and_marked(head, a, b, tail, repeats, width):
    a, b = (head * repeats + middle + tail * repeats for middle in (a, b))
    x, y = contrast(a, b, width)
    if a != b:
        assert str(x) != str(y) and any([*x.pieces[1::2], *y.pieces[1::2]])
    assert all(str(side).isprintable() and len(str(side)) < 7 * width for side in (x, y))


@pytest.mark.parametrize(
    ("a", "b", "pieces"),
    [
        ("hp=10 x=-1.5e-3 ok", "hp=10 x=1.5e-3 ok", ["hp=10 x=", "1.5e-3", " ok"]),
        ("0.30000000000000004", "0.30000000000000010", ["0.300000000000000", "10", ""]),
        ("abc", "abc ", ['"abc', " ", '"']),
        ("a b", "a  b", ["a", "  ", "b"]),
        ("caf\u00e9", "cafe\u0301", ["", "cafe\\u0301", ""]),
    ],
)
def test_the_part_that_differs_is_marked(a, b, pieces):
    assert contrast(a, b, 72)[1].pieces == pieces


def test_every_form_of_a_summary_shows_the_difference(tmp_path):
    long = [tv("str", "a" * 150 + mark + "a" * 150) for mark in "XY"]
    blank = tv("str", "abc"), tv("str", "abc ")
    pairs = long, blank, (i32(1), tv("u32", 1)), (tv("json", 1), tv("json", 1.0))
    r = judge(tmp_path, *(call(n, *pair, hook=f"H{n}") for n, pair in enumerate(pairs)))
    page = soup(r._repr_html_())
    for text in (page.text, repr(r), render_markdown(r.summary())):
        for shown in ("aXa", "aYa", '"abc "', "type: i32 against u32", "type: int against float"):
            assert shown in text
    assert {"X", "Y", " "} <= set(marks(page))


def test_what_is_left_out_is_counted(tmp_path):
    invalid = [call(n, tv(f"t{min(n, 9)}", 1)) for n in range(25)]
    assert "and 17 more in .problems" in repr(judge(tmp_path, *invalid, call(99)))
    hooks = [f"Namespace::Subsystem::Hook{n:02}" for n in range(30)]
    r = judge(tmp_path, *(call(n, hook=hook, mode="trace") for n, hook in enumerate(hooks)))
    line = soup(pages.not_checked(r).markup).find(string=re.compile("hooks with no compared"))
    assert all(hook in line for hook in hooks)


def test_inputs_called_a_and_b_get_columns_called_a_and_b():
    page = soup(dl.compare_snapshots({"x": 1}, {"x": 2})._repr_html_())
    assert [th.text for th in page.select("th")][-4:] == ["path", "why", "A", "B"]
