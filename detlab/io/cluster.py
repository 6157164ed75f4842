"""Workers on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from detlab.core.errors import DetlabError, UsageError


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs detlab's 'dask' extra to be installed") from None
    try:
        with Client(address, timeout=10, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=30)
            yield client.get_executor(pure=False)
    except (OSError, ValueError, KilledWorker) as error:
        raise DetlabError(f"the Dask cluster at {address} failed: {error}") from None
