"""The executors that `--jobs` and `--dask` ask for."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from evirank.errors import EvirankError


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
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        yield None
