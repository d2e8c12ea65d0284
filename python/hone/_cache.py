"""The user's cache folder, which any number of processes share.

    hone.db           The log of sessions that tune.
    folders/KEY/      A copy of a model, or its libraries for one machine and one set of options.
    files/KEY         Which copy belongs to a model's path, while its files keep their size and times.
    staging/          Whatever is not yet whole.

Everything is written in staging/, synced, and then renamed into place, so a process that is killed leaves
nothing half done. A process holds a shared lock on each folder that it uses. Beyond the limit, the least
recently used of the others are removed.
"""

import contextlib
import errno
import fcntl
import json
import os
import shutil
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

_DEFAULT_GIGABYTES = 10
_SECONDS_UNTIL_ABANDONED = 24 * 3600


def root() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("HONE_CACHE") or caches / "hone" / "sessions").absolute()


def _limit_in_bytes() -> float:
    text = os.environ.get("HONE_CACHE_GB") or _DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise ValueError(f"HONE_CACHE_GB must be a number of gigabytes, not {text!r}") from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Pin:
    """Keeps a folder from being evicted, while this object lives."""

    def __init__(self, path: Path) -> None:
        """Raises FileNotFoundError if the folder is not there."""
        self.path = path
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self.release = weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if not os.path.samestat(os.fstat(descriptor), path.stat()):
            raise FileNotFoundError(errno.ENOENT, "it was evicted", str(path))
        with contextlib.suppress(OSError):  # A read-only cache serves what it has.
            os.utime(descriptor)

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Waits until no other process adds to the folder, which only spares it the same work."""
        with (self.path / "lock").open("w") as file:
            # A forked child does not inherit this kind. The system may refuse it, for fear of a deadlock.
            with contextlib.suppress(OSError):
                fcntl.lockf(file, fcntl.LOCK_EX)
            yield


class Cache:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "hone.db"
        try:
            # It holds code that gets loaded, and the user's models.
            path.mkdir(0o700, parents=True, exist_ok=True)
            for name in ("folders", "files", "staging"):
                (path / name).mkdir(0o700, exist_ok=True)
        except OSError as error:
            reason = f"hone cannot make its cache ({error.strerror}); set HONE_CACHE to another folder"
            raise type(error)(error.errno, reason, str(path)) from None

    def find(self, key: str) -> Pin | None:
        try:
            return Pin(self.path / "folders" / key)
        except FileNotFoundError:
            return None

    def find_or_make(self, key: str) -> Pin:
        while not (pin := self.find(key)):
            (self.path / "folders" / key).mkdir(exist_ok=True)
        return pin

    def make_temporary(self) -> Pin:
        """A folder that goes with its pin, or with the last copy of it that a forked process has."""
        pin = self.find_or_make(uuid.uuid4().hex)
        weakref.finalize(pin, self._remove_temporary, pin.path, pin.release)
        return pin

    @contextlib.contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, which is removed afterwards unless it has been published."""
        folder = Path(tempfile.mkdtemp(dir=self.path / "staging"))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, staged: Path, place: Path) -> None:
        """If another process has been quicker, its folder stays."""
        for path in (*staged.rglob("*"), staged):
            _sync(path)
        try:
            staged.rename(place)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise

    def add(self, staged: Path, key: str) -> Pin:
        staged_pin = Pin(staged)  # So that it cannot be evicted as soon as it is there.
        self.publish(staged, self.path / "folders" / key)
        pin = Pin(self.path / "folders" / key)
        del staged_pin
        return pin

    def write(self, file: Path, text: str) -> None:
        with self.staging() as folder:
            (folder / "file").write_text(text, encoding="utf-8")
            _sync(folder / "file")
            (folder / "file").replace(file)

    def remove(self, folder: Path) -> None:
        with self.staging() as bin_, contextlib.suppress(FileNotFoundError):
            folder.rename(bin_ / "removed")

    def _remove_temporary(self, folder: Path, release: Callable[[], None]) -> None:
        release()
        self._evict(folder)

    def tidy(self) -> None:
        """Removes what killed processes left, and evicts down to the limit."""
        for folder in (self.path / "staging").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if folder.stat().st_mtime < time.time() - _SECONDS_UNTIL_ABANDONED:
                    shutil.rmtree(folder, ignore_errors=True)
        folders = []
        for folder in (self.path / "folders").iterdir():
            with contextlib.suppress(FileNotFoundError):
                size = sum(file.stat().st_size for file in folder.rglob("*"))
                folders.append((folder.stat().st_mtime, size, folder))
        excess = sum(size for _, size, _ in folders) - _limit_in_bytes()
        for _, size, folder in sorted(folders):
            if excess > 0 and self._evict(folder):
                excess -= size
        for record in (self.path / "files").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if not (self.path / "folders" / json.loads(record.read_bytes())["key"]).exists():
                    record.unlink()

    def _evict(self, folder: Path) -> bool:
        with contextlib.ExitStack() as stack, contextlib.suppress(FileNotFoundError, BlockingIOError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), folder.stat()):
                self.remove(folder)
                return True
        return False
