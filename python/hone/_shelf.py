"""A folder of the cache, with the libraries of one model for one machine and one set of options."""

import dataclasses
import json
import uuid
from pathlib import Path

from hone._cache import Cache, Pin
from hone._engine import Engine
from hone._library import Library, StatusError
from hone._sizes import Shapes

NAME = "model"


@dataclasses.dataclass
class Entry:
    """A library, with what it was compiled for."""

    library: Library
    met: list[Shapes]
    max_extent: int  # The bound that the session chose for it, or 0.
    is_tuned: bool
    engine: Engine | None = None  # Once it has run.
    # Shapes within its ranges that a run has refused, such as those that broadcast inside a branch.
    misfits: set[Shapes] = dataclasses.field(default_factory=set)

    def takes(self, shapes: Shapes) -> bool:
        if shapes in self.misfits:
            return False
        try:
            self.library.learn_sizes(shapes)
        except StatusError:
            return False
        return True

    def replaces(self, other: "Entry") -> bool:
        covers = set(other.met) <= set(self.met) and all(map(self.takes, other.met))
        return covers and self.max_extent >= other.max_extent and not other.is_tuned


class Shelf:
    def __init__(self, cache: Cache, pin: Pin) -> None:
        self.pin = pin
        self._cache = cache
        self._entries: dict[str, Entry] = {}

    def entries(self) -> list[Entry]:
        """As of the last `refresh`. A tuned one comes first, and then those for more sizes."""
        return sorted(self._entries.values(), key=lambda entry: (not entry.is_tuned, -len(entry.met)))

    def refresh(self) -> None:
        entries = {}
        for folder in sorted(self.pin.path.glob("library-*")):
            try:
                entries[folder.name] = self._entries.get(folder.name) or _read(folder)
            except OSError:
                if folder.exists():  # Otherwise another process has just replaced it.
                    raise
        self._entries = entries

    def add(self, staged: Path, entry: Entry) -> None:
        """`staged` has the entry's library. Entries that it makes needless go."""
        for file in staged.iterdir():
            if file.name != f"lib{NAME}.so":
                file.unlink()
        record = {"met": entry.met, "max_extent": entry.max_extent, "is_tuned": entry.is_tuned}
        (staged / "entry.json").write_text(json.dumps(record))
        name = f"library-{uuid.uuid4().hex}"
        self._cache.publish(staged, self.pin.path / name)
        needless = [own for own, other in self._entries.items() if entry.replaces(other)]
        self._entries = {own: other for own, other in self._entries.items() if own not in needless} | {
            name: entry
        }
        for own in needless:
            self._cache.remove(self.pin.path / own)


def _read(folder: Path) -> Entry:
    record = json.loads((folder / "entry.json").read_bytes())
    met = [tuple(map(tuple, shapes)) for shapes in record["met"]]
    return Entry(Library(folder, NAME), met, record["max_extent"], record["is_tuned"])
