"""A gallery whose views are linked to those that they overlap."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, repeat

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.drives import NEIGHBOURHOOD_M, Drives
from rana_ros.retrieval.gallery import Gallery, Progress, unwatched
from rana_ros.store.derived import PAGE, LinkRow
from rana_ros.store.store import Store

LINK_CANDIDATES = 10
LEAST_CONFIDENCE = 0.5
_SPREAD_RANKS = (0, 1, 2, 4, 7, 11, 17, 25, 36, 50, 70, 100)
_LINKED_AT_ONCE = 32


def _numbered(links: Sequence[LinkRow], rows: Mapping[str, int]) -> Array:
    """(E, 8), with rows in place of ids, less the links of views that have none."""
    if not links:
        return np.zeros((0, 8))
    firsts, seconds, *values = zip(*links, strict=True)
    table = np.array([*([*map(rows.get, ends, repeat(-1))] for ends in (firsts, seconds)), *values], float).T
    return np.asarray(table[table[:, :2].min(1) >= 0])


class Library(Gallery):
    """One thread may call `index_new` and `link_new` while others read."""

    def __init__(self, store: Store, vision: Vision) -> None:
        super().__init__(store, vision)
        self.linked = 0
        """So many of the first rows have their links."""
        self._drives, self._tried = Drives(self.views), set[tuple[int, int]]()
        self._links, self._links_read, self._links_lock = np.zeros((0, 8)), 0, threading.Lock()

    @cached_property
    def _linked_earlier(self) -> set[str]:
        return self.derived.linked()

    @property
    def spots(self) -> list[int]:
        """For each row, the first of the run of views that show the same."""
        return self._drives.caught_up().spots

    def varied(self, rows: Iterable[int], count: int, per_spot: int = 1) -> list[int]:
        """The first `count` of `rows` that have a known lens, with only a few from any one spot."""
        chosen, taken, spots = list[int](), Counter[int](), self.spots
        for row in rows:
            if len(chosen) == count:
                break
            if self.views[row].lens_known and taken[spots[row]] < per_spot and row not in chosen:
                taken[spots[row]] += 1
                chosen.append(row)
        return chosen

    def links(self, first: int, count: int) -> Array:
        """As `Edges.of` takes them: those whose later view is a row from `first` up to `count`, which are linked."""
        with self._links_lock:
            pages = [self._page_of_links(at, min(at + PAGE, count)) for at in range(self._links_read, count, PAGE)]
            self._links = links = np.vstack([self._links, *pages])
            self._links_read = max(self._links_read, count)
        return np.asarray(links[(links[:, 1] >= first) & (links[:, 1] < count)])

    def _page_of_links(self, first: int, count: int) -> Array:
        ids, name = self.ids[first:count], f"links from {first}"
        if page := self.derived.page(name, ids):
            return np.frombuffer(page, "<f8").reshape(-1, 8)
        links = _numbered(self.derived.links(ids), self.rows)
        if first % PAGE == 0:
            self.derived.add_page(name, ids, links.astype("<f8").tobytes())
        return links

    def link_new(self, progress: Progress = unwatched, most: int | None = None) -> bool:
        """Compare views that lack links with their likeliest partners. True if `linked` has grown."""
        first, count = self.linked, len(self.gists)
        unlinked = (row for row in range(first, count) if self.ids[row] not in self._linked_earlier)
        waiting = list(islice(unlinked, most))
        for start in range(0, len(waiting), _LINKED_AT_ONCE):
            batch = waiting[start : start + _LINKED_AT_ONCE]
            pairs = {(min(row, other), max(row, other)) for row in batch for other in self._partners(row)}
            self.derived.add_links([self.ids[row] for row in batch], self._compare(sorted(pairs - self._tried)))
            self._tried |= pairs
            self.linked = batch[-1] + 1
            progress(start + len(batch), len(waiting))
        self.linked = next(unlinked, count)
        if self.linked == count:
            self._tried = set()
        return first < self.linked

    def _partners(self, row: int) -> list[int]:
        view, travelled_m = self.views[row], self._drives.caught_up().travelled_m
        if not view.lens_known:
            return []
        ranked = [other for other in self.nearest(self.features(row).gist)[1].tolist() if other != row]
        if view.odom is None:
            # Nothing tells which views are from the same spot, and the ten nearest would be just those.
            return self.varied((ranked[rank] for rank in _SPREAD_RANKS if rank < len(ranked)), len(_SPREAD_RANKS))
        gaps = {o: abs(travelled_m[o] - travelled_m[row]) for o in ranked if self.views[o].trail == view.trail}
        # One view a little way along the trail measures the head's scale against odometry.
        gauge = [other for other, gap in gaps.items() if 0.7 < gap < NEIGHBOURHOOD_M][:1]
        return gauge + self.varied((o for o in ranked if gaps.get(o, np.inf) >= NEIGHBOURHOOD_M), LINK_CANDIDATES)

    def _compare(self, pairs: list[tuple[int, int]]) -> list[LinkRow]:
        found = self.vision.compare([self.features(a) for a, _ in pairs], [self.features(b) for _, b in pairs])
        return [
            (self.ids[a], self.ids[b], *one.pose, one.sigma_m, one.sigma_rad, one.confidence)
            for (a, b), one in zip(pairs, found, strict=True)
            if one.confidence >= LEAST_CONFIDENCE
        ]
