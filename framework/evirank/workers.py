"""The executors that `--jobs` and `--dask` ask for."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from evirank.errors import EvirankError

_MOST_ON_WINDOWS = 61  # Python refuses more there.


@contextmanager
def workers(jobs: int, dask: str | None) -> Iterator[Executor | None]:
    """Open a Dask cluster's executor, or a pool of local processes, or none for one job."""
    if dask:
        try:
            from dask.distributed import Client
        except ImportError:
            raise EvirankError('--dask needs the extra: pip install ".[dask]"') from None
        try:
            client = Client(dask, set_as_default=False)
        except (OSError, ValueError) as error:
            raise EvirankError(f"cannot reach the Dask scheduler at {dask}: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif jobs > 1:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # Forking is unsafe once Arrow has started its threads.
        jobs = min(jobs, _MOST_ON_WINDOWS) if sys.platform == "win32" else jobs
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(jobs, context, initializer=_end_with_parent) as pool:
            yield pool
    else:
        yield None


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, so each of them watches it."""
    import multiprocessing

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
