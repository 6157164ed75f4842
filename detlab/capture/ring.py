"""The memory through which the agent's records reach detlab. It outlives the target."""

import mmap
import os
import secrets
import sys
from contextlib import ExitStack
from tempfile import NamedTemporaryFile

from detlab.core.errors import os_errors

_CAPACITY = 1 << 23
_MOST_AT_ONCE = 1 << 18
_WRITTEN, _TAKEN, _CLOSED, _SIZE, _ENTERED = range(5)


class Ring:
    def __init__(self, hooks: int, stack: ExitStack) -> None:
        self._data = 4 * (_ENTERED + hooks)
        size = self._data + _CAPACITY
        self.findable = stack.enter_context(ExitStack())
        """Close this once the agent has the memory, so that no file can be left behind."""
        with os_errors("make", "the memory to share with the target"):
            if sys.platform == "win32":
                name = f"detlab-{secrets.token_hex(8)}"
                self._memory = mmap.mmap(-1, size, name)
            else:
                file = self.findable.enter_context(NamedTemporaryFile(prefix="detlab-"))  # noqa: SIM115
                file.write(bytes(size))  # so that a full disk fails here, and not in the target
                file.flush()
                name, self._memory = os.path.abspath(file.name), mmap.mmap(file.fileno(), size)
        stack.enter_context(self._memory)
        # Each of these is read and written in one piece.
        self._words = stack.enter_context(memoryview(self._memory).cast("I"))
        self._words[_SIZE] = _CAPACITY
        self.for_agent = {"name": name, "size": size, "data": self._data}

    def take(self) -> bytes:
        """Some of what has been written since, which may end inside a record."""
        taken = self._words[_TAKEN]
        at = taken % _CAPACITY
        size = min((self._words[_WRITTEN] - taken) % 2**32, _CAPACITY - at, _MOST_AT_ONCE)
        data = self._memory[self._data + at : self._data + at + size]
        self._words[_TAKEN] = (taken + size) % 2**32
        return data

    def close(self) -> None:
        """The agent writes no more, and no longer waits for room."""
        self._words[_CLOSED] = 1

    def entered(self, hook: int) -> int:
        return self._words[_ENTERED + hook]
