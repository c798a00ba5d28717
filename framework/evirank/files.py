"""Writing files whole or not at all, and never over someone else's."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evirank.errors import Fault, StoreError

NOT_OURS = "evirank did not write this file and leaves it alone; move it, or choose another folder"
LEDGER_NAME = ".evirank-files"


@contextmanager
def draft(path: Path, content: bytes) -> Iterator[Path]:
    """Put `content` on disk beside `path`, under a hidden name for the caller to rename."""
    temporary = path.with_name(f".evirank-{secrets.token_hex(8)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield temporary
    except OSError as error:
        raise StoreError(Fault(str(path), f"cannot write: {error.strerror}")) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_own(folder: Path, names: Iterable[str]) -> None:
    """Refuse names that are taken by files that evirank did not write, or that were edited."""
    ledger = folder / LEDGER_NAME
    try:
        known = set(ledger.read_bytes().splitlines()) if ledger.exists() else set()
        if taken := [folder / name for name in names if not _is_free(folder, name, known)]:
            message = f"{NOT_OURS} (an exported file that was edited counts as yours)"
            raise StoreError(*(Fault(str(path), message) for path in taken))
    except OSError as error:
        place = str(error.filename or folder)
        raise StoreError(Fault(place, f"cannot export here: {error.strerror}")) from None


def write_own(folder: Path, name: str, content: bytes) -> Path:
    """Write a file into a folder, replacing only what evirank wrote and nobody has edited since.

    A ledger in the folder lists the hash of each file. It is added to before the file appears,
    so a kill at any moment leaves no file of ours unlisted.
    """
    with draft(folder / name, content) as ready:
        check_own(folder, [name])
        with (folder / LEDGER_NAME).open("ab") as ledger:
            ledger.write(b"\n" + _entry(name, content))
        ready.replace(folder / name)
    return folder / name


def _entry(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name!a}".encode()


def _is_free(folder: Path, name: str, known: set[bytes]) -> bool:
    path = folder / name
    if path.is_symlink():
        return False
    return not path.exists() or (path.is_file() and _entry(name, path.read_bytes()) in known)
