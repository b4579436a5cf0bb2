"""What a model has made of each view, kept under `derived/` and in memory, so that indexing resumes."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.captioner import Captioner
from rana_ros.perception.detector import Contents, Detector
from rana_ros.perception.text import Clip
from rana_ros.retrieval.gallery import Progress
from rana_ros.retrieval.library import Library
from rana_ros.store.derived import Cache

_SCHEMA = "CREATE TABLE IF NOT EXISTS made (view TEXT PRIMARY KEY, made BLOB NOT NULL)"
_DETECTIONS = TypeAdapter(Contents)
_AT_ONCE = 4
_Made = TypeVar("_Made")


class ViewIndex(Generic[_Made]):
    """One thread may call `add` while others read `made`, which is by row and only grows."""

    def __init__(
        self, library: Library, name: str, make: Callable[[Array], bytes], read: Callable[[bytes], _Made], sparse: bool
    ) -> None:
        """A `sparse` index takes only the first view of each spot."""
        self._library, self._make, self._read, self._sparse = library, make, read, sparse
        self.cache, self._next = Cache(library.store.folder, name, _SCHEMA), 0
        self.made: dict[int, _Made] = {}

    @property
    def backlog(self) -> int:
        return len(self._library.gists) - self._next

    def add(self, most: int) -> bool:
        """Go on until so many views have been through the model. False if there was nothing to do."""
        library, first = self._library, self._next
        rows = range(first, min(len(library.gists), first + 500))
        wanted = {row: library.ids[row] for row in rows if not self._sparse or library.spots[row] == row}
        known, new = self._known([*wanted.values()]), list[tuple[str, bytes]]()
        last = next(iter([row for row, view in wanted.items() if view not in known][most:]), rows.stop)
        for row, view in wanted.items():
            if row < last and view in library.rows:
                if view not in known:
                    new.append((view, self._make(library.image(view))))
                self.made[row] = self._read(known.get(view) or new[-1][1])
        if new:
            with self.cache.open() as database:
                database.executemany("REPLACE INTO made VALUES (?, ?)", new)
        self._next = last
        return last > first

    def complete(self, progress: Progress) -> None:
        while self.add(_AT_ONCE):
            progress(self._next, self._next + self.backlog)

    def _known(self, views: Sequence[str]) -> dict[str, bytes]:
        return dict(self.cache.select("SELECT * FROM made WHERE view IN (...)", views=views)) if views else {}

    def present(self) -> dict[int, _Made]:
        """Less the views that have been forgotten."""
        library = self._library
        return {row: made for row, made in self.made.copy().items() if library.ids[row] in library.rows}


def detection_index(library: Library, detector: Detector) -> ViewIndex[Contents]:
    name = f"detections-{detector.checksum}"
    return ViewIndex(
        library, name, lambda image: _DETECTIONS.dump_json(detector(image)), _DETECTIONS.validate_json, True
    )


def captions(library: Library, settings: ModelSettings, views: Sequence[str], progress: Progress) -> dict[str, str]:
    """The captioner is large, so it is held only while there is work for it."""
    checksum = Bundle(settings.captioner).checksum("look.onnx")[:16]
    cache = Cache(library.store.folder, f"captions-{checksum}", _SCHEMA)
    known = dict(cache.select("SELECT * FROM made WHERE view IN (...)", views=views))
    if new := [view for view in views if view not in known]:
        captioner = Captioner(settings)
        for view in new:
            known[view] = captioner(library.image(view))
            with cache.open() as database:
                database.execute("REPLACE INTO made VALUES (?, ?)", [view, known[view]])
            progress(len(known), len(views))
    return known


def clip_index(library: Library, clip: Clip) -> ViewIndex[Array]:
    def make(image: Array) -> bytes:
        return clip.image(image).astype("<f2").tobytes()

    return ViewIndex(library, f"clip-{clip.checksum}", make, lambda data: np.frombuffer(data, "<f2"), False)
