"""Where the demo's files are, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# The wheel carries copies of data/demo and of the demo notebook.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

DEMO_NOTEBOOK = _ROOT / "notebooks" / "demo.ipynb"


def demo_data() -> Path:
    """The folder of the demo game's recorded runs: two traces, two hash streams and a header.

    >>> (dl.demo_data() / "original.txt").exists()
    True
    """
    return _ROOT / "data" / "demo"
