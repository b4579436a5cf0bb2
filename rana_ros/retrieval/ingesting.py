"""Adding folders, videos, bags and exported stores."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import IO

from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import IngestSettings
from rana_ros.core.values import View
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.gallery import Progress, unwatched
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.retrieval.sieve import Sieve
from rana_ros.store.recording import Reading
from rana_ros.store.records import QuotaError
from rana_ros.store.store import Store

_BATCH, _SIEVED_BATCH = 64, 16


@dataclass(frozen=True)
class _Spooled:
    view: View
    start: int
    size: int
    sieved: bool


@dataclass
class Ingested:
    """`views` are all that the sources hold."""

    views: list[View] = field(default_factory=list)
    added: int = 0
    covered: int = 0


def ingest_files(
    folder: Path,
    sources: Sequence[Path],
    reading: Reading,
    robot: str,
    vision: Vision,
    stage: Callable[[str], Progress],
) -> Ingested:
    """Everything is read into a temporary file before the store is touched, so that a bad source changes nothing."""
    spooled, names, progress = list[_Spooled](), dict[str, str](), stage("reading")
    with tempfile.TemporaryFile() as spool:
        for number, found in enumerate([reading.views(source, robot) for source in sources]):
            for one in found:
                sieved = one.from_drive and reading.keyframes.skip_covered
                spooled.append(_Spooled(one.view, spool.tell(), spool.write(one.jpeg), sieved))
                names |= dict.fromkeys(one.names, one.view.id)
                progress(round(100 * (number + one.done)), 100 * len(sources))
        writer = _Writer(Store(folder, create=True), spool, reading.keyframes, vision)
        writer.write(spooled, stage)
    for name, view in names.items():
        try:
            writer.store.add_place(name, view)
        except RanaError as error:
            if view not in writer.store.places().values():
                reading.note(f"the place {name!r} was left out: {error}")
    return Ingested([one.view for one in spooled], writer.added, writer.covered)


class _Writer:
    def __init__(self, store: Store, spool: IO[bytes], settings: IngestSettings, vision: Vision) -> None:
        self.store, self._spool, self._vision, self._quota = store, spool, vision, store.quota(settings.quota)
        self._retriever: Retriever | None = None
        self.added = self.covered = 0

    def write(self, spooled: list[_Spooled], stage: Callable[[str], Progress]) -> None:
        certain = self.store.unknown([one.view.id for one in spooled if not one.sieved])
        if certain and self.store.count() + len(certain) > self._quota:
            raise QuotaError(self._quota)
        done = 0
        for (_, sieved), group in groupby(spooled, lambda one: (one.view.trail, one.sieved)):
            trail, progress = list(group), stage("adding")
            for batch in self._sieved(trail, stage) if sieved else _batches(trail):
                self.added += self.store.add_views([(one.view, self._jpeg(one)) for one in batch], self._quota)
            progress(done := done + len(trail), len(spooled))

    def _jpeg(self, one: _Spooled) -> bytes:
        self._spool.seek(one.start)
        return self._spool.read(one.size)

    def _sieved(self, trail: list[_Spooled], stage: Callable[[str], Progress]) -> Iterator[list[_Spooled]]:
        """Each batch is laid out before the next is judged. A trail is judged once, so that it never adds twice."""
        key = f"sieved {sha256(''.join(one.view.id for one in trail).encode())[:32]}"
        if self.store.note(key):
            return
        retriever, unknown = self._caught_up(stage), set(self.store.unknown([one.view.id for one in trail]))
        sieve, kept, progress = Sieve[_Spooled](), list[_Spooled](), stage("comparing with the store")
        self.covered += len(trail)
        for done, one in enumerate(trail, 1):
            expected = sieve.expectations(one.view)
            cover = retriever.cover(one.view, self._jpeg(one), expected) if one.view.id in unknown else None
            kept += sieve.offer(one.view, cover, one) + (sieve.finish() if done == len(trail) else [])
            if len(kept) >= _SIEVED_BATCH or done == len(trail):
                self.covered -= len(kept)
                yield kept
                kept = []
                self._caught_up(lambda _: unwatched)
            progress(done, len(trail))
        self.store.set_note(key, "done")

    def _caught_up(self, stage: Callable[[str], Progress]) -> Retriever:
        self._retriever = retriever = self._retriever or Retriever(Library(self.store, self._vision))
        retriever.library.index_new(stage("encoding"))
        if retriever.library.link_new(stage("linking")):
            layout = retriever.atlas.layout
            stale = 4 * layout.extended >= len(layout.views)
            afresh = stale and bool(layout.views)
            retriever.atlas = Atlas(retriever.library, None if stale else retriever.atlas, afresh)
        return retriever


def _batches(trail: list[_Spooled]) -> Iterator[list[_Spooled]]:
    return (trail[start : start + _BATCH] for start in range(0, len(trail), _BATCH))
