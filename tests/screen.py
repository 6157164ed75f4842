"""Reads an explorer's page, and acts on it with the messages that a browser would send."""

import re

from bs4 import BeautifulSoup


def soup(markup):
    return BeautifulSoup(str(markup), "html.parser")


def marks(node):
    return [mark.text for mark in node.select("mark")]


class Screen:
    def __init__(self, explorer):
        self.explorer = explorer

    @property
    def page(self):
        page = soup(self.explorer.widget.html)
        page.style.decompose()
        return page

    @property
    def text(self):
        return self.page.text

    @property
    def error(self):
        return "".join(node.text for node in self.page.select(".dl-error"))

    def send(self, action, *given, fails=False):
        self.explorer.widget._handle_custom_msg({"action": action, "given": given}, [])
        assert bool(self.error) == fails, self.error
        return self

    def grid(self, title):
        return next(
            g for g in self.page.select(".dl-grid") if title in g.select(".dl-title")[0].text
        )

    def rows(self, title):
        return [[td.text for td in tr.select("td")] for tr in self.grid(title).select("tbody tr")]

    def column(self, title, name):
        header = [th.text.rstrip(" \u25b4\u25be") for th in self.grid(title).select("th")]
        return [row[header.index(name)] for row in self.rows(title)]

    def click(self, text, grid=None):
        """The first button, heading or row that has a cell with just this text."""
        within = self.grid(grid) if grid else self.page
        for node in within.select("[data-click]:not([disabled])"):
            texts = (
                part.text.strip(" \u25b4\u25be\u25b8\u25c2") for part in [node, *node.select("td")]
            )
            if text in texts or text == node.get("aria-label"):
                return self.send(node["data-click"])
        raise AssertionError(f"nothing to click reads {text!r}")

    def set(self, label, value):
        return self.send(self.page.select_one(f'[aria-label="{label}"]')["data-change"], value)

    def submit(self, label, *values, fails=False):
        form = self.page.select_one(f'[aria-label="{label}"]').find_parent("form")
        return self.send(form["data-submit"], *values, fails=fails)

    def gesture(self, plot, x, y=0.5, dragged_to=None):
        area = self.page.select_one(f"{plot}[data-plot], {plot} [data-plot]")
        return self.send(area["data-plot"], x, y, dragged_to)

    def lanes(self):
        names = self.page.select_one(".dl-lanes").find_previous_sibling()
        return [name.text for name in names.select("div")]

    def points(self, style, plot=".dl-values"):
        return len(re.findall("M", self.page.select_one(f"{plot} path.{style}")["d"]))

    def tree(self):
        lines = self.page.select(".dl-tree tbody tr")
        return [tuple(td.text.strip(" \u25b8\u25be") for td in tr.select("td")) for tr in lines]
