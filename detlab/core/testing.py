"""For test suites."""

from detlab.core.comparison import Comparison


def assert_ok(comparison: Comparison, *, allow_known: bool = False) -> None:
    """Fail with the summary unless `comparison` compared something and all of it agreed.

    With `allow_known`, divergences that the baseline has are let through.

    >>> dl.assert_ok(dl.compare_trace(dl.demo_data()))
    Traceback (most recent call last):
    AssertionError: DIVERGED: ...
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if not comparison.ok and not (allow_known and comparison.result == "KNOWN"):
        raise AssertionError(repr(comparison))
