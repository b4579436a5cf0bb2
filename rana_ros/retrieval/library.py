"""A store's views as rows, with their features, indexed and linked."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice

import numpy as np
from cachetools import LRUCache

from rana_ros.camera.images import decode_photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2
from rana_ros.core.shapes import BEAMS, DESCRIPTOR, GIST
from rana_ros.core.values import View
from rana_ros.perception.features import Features, Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.index import CentredIndex, Index
from rana_ros.store.derived import Derived, Encoded, LinkRow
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
_BATCH, _READ_BATCH = 32, 512
_ENCODED_AHEAD = 100
_SUMMARY_BYTES = 4 * (GIST + 2 * BEAMS)


def _quietly(done: int, total: int) -> None:
    pass


class Library:
    """One thread may call `index_new` and `link_new` while others read: rows are only ever appended."""

    def __init__(self, store: Store, vision: Vision) -> None:
        self.store, self.vision = store, vision
        self.forgotten = store.count_forgotten()
        """As it was before any view was read."""
        self.views: list[View] = []
        self.scans: list[Array] = []
        self.rows: dict[str, int] = {}
        self.cameras = Counter[Camera]()
        self.descriptors, self.gists = Index(), CentredIndex(GIST)
        self.features = lru_cache(CACHED_VIEWS)(self._load_features)
        self.derived = Derived(store.folder, vision.checksum)
        self.links, self._linked = self.derived.links()
        self.linked = self._arrival = 0
        """So many of the first rows have their links."""
        self._tried: set[tuple[int, int]] = set()
        self._withdrawn: list[int] = []
        self._ahead: LRUCache[str, Features] = LRUCache(_ENCODED_AHEAD)
        self._ahead_lock = threading.Lock()
        self._trails: dict[str, list[int]] = {}
        self._travelled: list[float] = []
        self._spots: list[int] = []

    def require_views(self) -> None:
        if not len(self.gists):
            raise RanaError(
                f"the store {self.store.folder} is empty: record a drive, or add pictures with `rana ingest`"
            )

    def index_new(self, progress: Progress = _quietly, most: int | None = None) -> bool:
        """Make the views that have arrived searchable. True if there were any."""
        arrived = list(self.store.views(self._arrival).items())[:most]
        for start in range(0, len(arrived), _READ_BATCH):
            batch = arrived[start : start + _READ_BATCH]
            known = self.derived.summaries([view.id for _, view in batch])
            size = len(batch) if len(known) == len(batch) else _BATCH
            for first in range(0, len(batch), size):
                self._index([view for _, view in batch[first : first + size]], known)
                self._arrival = batch[first : first + size][-1][0]
                progress(min(start + first + size, len(arrived)), len(arrived))
        return bool(arrived)

    def _index(self, views: list[View], known: dict[str, bytes]) -> None:
        fresh = [(view.id, self._encode(view)) for view in views if len(known.get(view.id, b"")) != _SUMMARY_BYTES]
        rows = [
            Encoded(key, np.concatenate([one.gist, one.scan.ravel()]).astype("<f4").tobytes(), one.to_bytes())
            for key, one in fresh
        ]
        self.derived.add_encoded(rows)
        known.update(row[:2] for row in rows)
        summaries = np.frombuffer(b"".join(known[view.id] for view in views), "<f4").reshape(len(views), -1)
        for view, scan in zip(views, summaries[:, GIST:].reshape(-1, BEAMS, 2), strict=True):
            self._append(view, scan)
        self.descriptors.add(summaries[:, :DESCRIPTOR])
        self.gists.add(summaries[:, :GIST])

    def encode_ahead(self, view: View, image: Array) -> Features:
        """Of a view that may be about to arrive."""
        features = self.vision.encode(image, view.camera)
        with self._ahead_lock:
            self._ahead[view.id] = features
        return features

    def withdraw_forgotten(self) -> None:
        """Rows stay, but those of views that have left the store are found no more."""
        present = {view.id for view in self.store.views().values()}
        self._withdrawn = [self.rows.pop(key) for key in list(self.rows) if key not in present] + self._withdrawn

    def nearest(self, gist: Array, count: int = SHORTLIST) -> tuple[Array, Array]:
        """Similarities and rows, best first."""
        similarities, rows = self.gists.search(gist, count)
        kept = ~np.isin(rows, self._withdrawn)
        return similarities[kept], rows[kept]

    def _append(self, view: View, scan: Array) -> None:
        """A spot is a run of views along a trail that are near enough to show the same thing."""
        row, trail = len(self.views), self._trails.setdefault(view.trail, [])
        travelled, spot = 0.0, row
        if trail and view.odom is not None:
            last = trail[-1]
            travelled = self._travelled[last] + self._apart(last, view.odom)[0]
            if view.position > self.views[last].position + 1:  # Odometry does not join views across a gap.
                travelled += NEIGHBOURHOOD_M
            drift_m, drift_rad = self._apart(self._spots[last], view.odom)
            spot = self._spots[last] if drift_m < 0.6 and drift_rad < 0.45 else row
        self._travelled.append(travelled)
        self._spots.append(spot)
        self.scans.append(scan)
        self.views.append(view)
        self.rows[view.id] = row
        self.cameras[view.camera] += 1
        trail.append(row)

    def spot(self, row: int) -> int:
        """The row of its first view."""
        return self._spots[row]

    def starts_spot(self, row: int) -> bool:
        return self._spots[row] == row

    def _apart(self, row: int, odom: Pose2) -> tuple[float, float]:
        """In metres and radians. NumPy would take most of a large store's start over this."""
        other = self.views[row].odom or odom
        return math.dist(other[:2], odom[:2]), abs(math.remainder(other.yaw - odom.yaw, math.tau))

    def row(self, view: str) -> int:
        if view not in self.rows:
            raise RanaError(f"the store has no view {view!r}")
        return self.rows[view]

    def image(self, view: str) -> Array:
        return decode_photo(self.store.image(view), f"view {view}").image

    def picture(self, view: str) -> Picture:
        return Picture(self.image(view), self.features(self.row(view)))

    def _encode(self, view: View) -> Features:
        with self._ahead_lock:
            features = self._ahead.pop(view.id, None)
        return features or self.vision.encode(self.image(view.id), view.camera)

    def _load_features(self, row: int) -> Features:
        view = self.views[row]
        data = self.derived.features(view.id)
        return self._encode(view) if data is None else Features.from_bytes(view.camera, data)

    def quicken(self) -> None:
        self.descriptors.quicken()
        self.gists.quicken()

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

    def link_new(self, progress: Progress = _quietly, most: int | None = None) -> bool:
        """Compare views that lack links with their likeliest partners. True if `linked` has grown."""
        first, count = self.linked, len(self.gists)
        unlinked = (row for row in range(first, count) if self.views[row].id not in self._linked)
        waiting = list(islice(unlinked, most))
        for start in range(0, len(waiting), _BATCH):
            batch = waiting[start : start + _BATCH]
            pairs = {(min(row, other), max(row, other)) for row in batch for other in self._partners(row)}
            links = self._compare(sorted(pairs - self._tried))
            self.derived.add_links([self.views[row].id for row in batch], links)
            self._tried |= pairs
            self.links.extend(links)
            self.linked = batch[-1] + 1
            progress(start + len(batch), len(waiting))
        self.linked = next(unlinked, count)
        if self.linked == count:
            self._tried = set()
        return first < self.linked

    def _partners(self, row: int) -> list[int]:
        view, here = self.views[row], self._travelled[row]
        if not view.lens_known:
            return []
        ranked = [other for other in self.nearest(self.features(row).gist)[1].tolist() if other != row]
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
