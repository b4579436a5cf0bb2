"""A store's views as rows, with their features, indexed and linked."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from rana_ros.camera.images import decode_photo
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, between, length
from rana_ros.core.shapes import BEAMS, DESCRIPTOR, GIST
from rana_ros.core.values import View
from rana_ros.perception.features import Features, Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.derived import Derived, LinkRow
from rana_ros.retrieval.index import CentredIndex, Index
from rana_ros.store.store import Store

Progress = Callable[[int, int], None]
CACHED_VIEWS = 2000
"""Features held in memory, at 75 kB each."""
LINK_CANDIDATES = 10
NEIGHBOURHOOD_M = 3.0
"""Views this near along a trail are joined by odometry, and would crowd out the links that close loops."""
LEAST_CONFIDENCE = 0.5
SHORTLIST = 400
_SPREAD_RANKS = (0, 1, 2, 4, 7, 11, 17, 25, 36, 50, 70, 100)
_BATCH = 32


def _quietly(done: int, total: int) -> None:
    pass


class Library:
    """One thread may call `index_new` and `link_new` while others read: rows are only ever appended."""

    def __init__(self, store: Store, vision: Vision) -> None:
        self.store, self.vision = store, vision
        self.views: list[View] = []
        self.scans: list[Array] = []
        self.rows: dict[str, int] = {}
        self.descriptors, self.gists = Index(), CentredIndex(GIST)
        self.features = lru_cache(CACHED_VIEWS)(self._load_features)
        self._derived = Derived(store.folder, vision.checksum)
        self._cached = self._derived.load()
        self.links = self._cached.links
        self._arrival = self._next_to_link = 0
        self._trails: dict[str, list[int]] = {}
        self._travelled: list[float] = []
        self._spots: list[int] = []

    def require_views(self) -> None:
        if not len(self.gists):
            raise RanaError(
                f"the store {self.store.folder} is empty: record a drive, or add pictures with `rana ingest`"
            )

    def index_new(self, progress: Progress = _quietly) -> None:
        """Make every view that has arrived searchable."""
        arrived = list(self.store.views(self._arrival).items())
        for start in range(0, len(arrived), _BATCH):
            batch = [view for _, view in arrived[start : start + _BATCH]]
            fresh = [(view.id, self._encode(view)) for view in batch if view.id not in self._cached.summaries]
            rows = [(key, np.concatenate([f.gist, f.scan.ravel()]), f.to_bytes()) for key, f in fresh]
            if rows:
                self._derived.add_features(rows)
            self._cached.summaries.update((key, summary) for key, summary, _ in rows)
            summaries = np.stack([self._cached.summaries.pop(view.id) for view in batch])
            for view, summary in zip(batch, summaries, strict=True):
                self._append(view, summary[GIST:].reshape(BEAMS, 2))
            self.descriptors.add(summaries[:, :DESCRIPTOR])
            self.gists.add(summaries[:, :GIST])
            self._arrival = arrived[start + len(batch) - 1][0]
            progress(start + len(batch), len(arrived))

    def _append(self, view: View, scan: Array) -> None:
        """A spot is a run of views along a trail that are near enough to show the same thing."""
        row, trail = len(self.views), self._trails.setdefault(view.trail, [])
        travelled, spot = 0.0, row
        if trail and view.odom is not None:
            last = trail[-1]
            travelled = self._travelled[last] + float(length(self._motion(last, view)))
            drift = self._motion(self._spots[last], view)
            spot = self._spots[last] if length(drift) < 0.6 and abs(drift[2]) < 0.45 else row
        self._travelled.append(travelled)
        self._spots.append(spot)
        self.scans.append(scan)
        self.views.append(view)
        self.rows[view.id] = row
        trail.append(row)

    def _motion(self, row: int, view: View) -> Array:
        return between(np.array(self.views[row].odom), np.array(view.odom))

    def row(self, view: str) -> int:
        if view not in self.rows:
            raise RanaError(f"the store has no view {view!r}")
        return self.rows[view]

    def image(self, view: str) -> Array:
        return decode_photo(self.store.image(view), f"view {view}").image

    def picture(self, view: str) -> Picture:
        return Picture(self.image(view), self.features(self.row(view)))

    def _encode(self, view: View) -> Features:
        return self.vision.encode(self.image(view.id), view.camera)

    def _load_features(self, row: int) -> Features:
        view = self.views[row]
        data = self._derived.features(view.id)
        return self._encode(view) if data is None else Features.from_bytes(view.camera, data)

    def fill_cache(self) -> None:
        """So that memory does not creep up, and the first missions are as quick as later ones."""
        for row in range(min(len(self.gists), CACHED_VIEWS)):
            _ = self.features(row).sights, self.features(row).lifted_keypoints

    def varied(self, rows: Iterable[int], count: int, per_spot: int = 1) -> list[int]:
        """The first `count` of `rows` that have a known lens, with only a few from any one spot."""
        chosen: list[int] = []
        taken: Counter[int] = Counter()
        for row in rows:
            if len(chosen) == count:
                break
            if self.views[row].lens_known and taken[self._spots[row]] < per_spot and row not in chosen:
                taken[self._spots[row]] += 1
                chosen.append(row)
        return chosen

    def link_new(self, progress: Progress = _quietly) -> bool:
        """Compare each view that lacks links with its likeliest partners. True if any view was new."""
        first, self._next_to_link = self._next_to_link, len(self.gists)
        waiting = [row for row in range(first, len(self.gists)) if self.views[row].id not in self._cached.linked]
        tried: set[tuple[int, int]] = set()
        for start in range(0, len(waiting), _BATCH):
            batch = waiting[start : start + _BATCH]
            pairs = {(min(row, other), max(row, other)) for row in batch for other in self._partners(row)}
            links = self._compare(sorted(pairs - tried))
            tried |= pairs
            self._derived.add_links([self.views[row].id for row in batch], links)
            self.links.extend(links)
            progress(start + len(batch), len(waiting))
        return first < self._next_to_link

    def _partners(self, row: int) -> list[int]:
        view, here = self.views[row], self._travelled[row]
        if not view.lens_known:
            return []
        ranked = [other for other in self.gists.search(self.features(row).gist, SHORTLIST)[1].tolist() if other != row]
        if view.odom is None:
            # Nothing tells which views are from the same spot, and the ten nearest would be just those.
            return self.varied((ranked[rank] for rank in _SPREAD_RANKS if rank < len(ranked)), len(_SPREAD_RANKS))
        gaps = {other: abs(self._travelled[other] - here) for other in ranked if self.views[other].trail == view.trail}
        # One view a little way along the trail measures the head's scale against odometry.
        gauge = [other for other, gap in gaps.items() if 0.7 < gap < NEIGHBOURHOOD_M][:1]
        return gauge + self.varied((o for o in ranked if gaps.get(o, np.inf) >= NEIGHBOURHOOD_M), LINK_CANDIDATES)

    def _compare(self, pairs: list[tuple[int, int]]) -> list[LinkRow]:
        found = self.vision.compare([self.features(a) for a, _ in pairs], [self.features(b) for _, b in pairs])
        return [
            (self.views[a].id, self.views[b].id, *one.pose, one.sigma_m, one.sigma_rad, one.confidence)
            for (a, b), one in zip(pairs, found, strict=True)
            if one.confidence >= LEAST_CONFIDENCE
        ]
