"""A Windows job object: it holds a process and all that it starts, and ends them when it is closed.

The system closes it if detlab itself is killed.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_int64, c_size_t, c_uint32, c_uint64, c_void_p

assert sys.platform == "win32"

CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMIT_INFORMATION = 9


class _ExtendedLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set_sizes", c_size_t * 2),
        ("active_process_limit", c_uint32),
        ("affinity", c_size_t),
        ("priority_and_scheduling_class", c_uint32 * 2),
        ("io_counters", c_uint64 * 6),
        ("memory_limits", c_size_t * 4),
    )


_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = c_void_p


def _checked(result: int) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def job() -> Iterator[Callable[[int], None]]:
    """Gives a function that takes in a suspended process by its handle, and lets it run."""
    handle = c_void_p(_checked(_kernel32.CreateJobObjectW(None, None)))

    def adopt(process: int) -> None:
        _checked(_kernel32.AssignProcessToJobObject(handle, c_void_p(process)))
        # Popen closes the handle of the first thread, which ResumeThread would need.
        if ctypes.WinDLL("ntdll").NtResumeProcess(c_void_p(process)):
            raise OSError("it could not be resumed")

    try:
        limits = _ExtendedLimits(flags=_KILL_ON_JOB_CLOSE)
        described = _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(_kernel32.SetInformationJobObject(handle, *described))
        yield adopt
    finally:
        _kernel32.CloseHandle(handle)
