"""The program `evirank`, also run as `python -m evirank`."""

import atexit
import gc
import os


def program() -> None:
    """Tune the process, which only the program may do, and run the command line."""
    # The matrices are too small to gain from threads, which would also fight the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A whole review leaves a few thousand objects in cycles, and looking for them among those of
    # the libraries would take a tenth of its time. Long batches still reach the threshold.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    from evirank.cli import main

    main()


if __name__ == "__main__":
    program()
