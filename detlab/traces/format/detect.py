"""Tells a trace, or the IMPL file of a replay, from the start of its text."""

import re
from typing import Literal

# A log may open with a banner, or with the rest of a line if it was rotated.
_RECORD = re.compile(rb'^\s*\{.*"call_id"\s*:.*', re.MULTILINE)
_META = re.compile(rb'\s*\{\s*"meta"\s*:.*"format"\s*:')


def trace_role(head: bytes) -> Literal["trace", "impl"] | None:
    """None for text that is neither."""
    if _META.match(head):
        return "trace"
    record = found[0] if (found := _RECORD.search(head)) else b""

    def has(*keys: bytes) -> bool:
        return all(re.search(rb'"%b"\s*:' % key, record) for key in keys)

    return "trace" if has(b"mode", b"args") else "impl" if has(b"side") else None
