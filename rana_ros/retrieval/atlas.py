"""A layout of a library's linked views, and the ground of those places that have been asked for."""

from collections.abc import Iterator, Sequence

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.values import View
from rana_ros.retrieval.ground import EVERYWHERE, Ground, in_box
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.layout import Layout, build_layout
from rana_ros.retrieval.library import Library

KEPT_FROM = 5000
"""Views from which a layout takes so long to solve that it is kept on disk."""
_MOST_EXTENDED = 0.02
"""The share of such a layout that may be new before all of it is solved again."""
_KEPT_GROUNDS = 8
_SMALL_M2, _MARGIN_M, _SNAP_M = 1000.0, 8.0, 2.0
"""The ground of a larger component is made only so far round where it is needed."""


def _kept_layout(library: Library, views: Sequence[View]) -> Layout | None:
    kept = library.derived.poses()
    if not kept or [row[0] for row in kept] != [view.id for view in views[: len(kept)]]:
        return None
    solved = np.array([row[1:] for row in kept], float)
    return build_layout(views[: len(kept)], library.links(0, len(kept)), library.gists.vectors, solved=solved)


class Atlas:
    def __init__(self, library: Library, earlier: "Atlas | None" = None, afresh: bool = False) -> None:
        """Only the views since an `earlier` one are solved for; or unless `afresh`, since the layout was kept."""
        views, self._scans = library.views[: library.linked], library.scans
        large, start = len(views) >= KEPT_FROM, earlier.layout if earlier else None
        if large and not (start or afresh):
            start = _kept_layout(library, views)
        if start and len(start.views) == len(views):
            self.layout: Layout = start
        else:
            links = library.links(len(start.views) if start else 0, len(views))
            self.layout = build_layout(views, links, library.gists.vectors, start)
        if large and not start:
            solved = np.column_stack([self.layout.poses, self.layout.components]).tolist()
            library.derived.keep_poses((view.id, *one) for view, one in zip(views, solved, strict=True))
        self._grounds, self._earlier_grounds = list[Ground](), earlier._grounds if earlier else []
        self._spans_m: dict[int, Array] = {}

    @property
    def stale(self) -> bool:
        """Whether solving all of the layout again is worth its time."""
        count = len(self.layout.views)
        return self.layout.extended > _MOST_EXTENDED * count * (count >= KEPT_FROM)

    def ground(self, component: int, box: Array = EVERYWHERE) -> Ground:
        """From the views in a box (2, 2), or in one a little larger."""
        ground = next((one for one in self._grounds if one.component == component and one.serves(box)), None)
        if ground is None:
            ground = Ground.of(self.layout, component, self._scans, box, self._earlier_grounds)
            self._grounds = [*self._grounds, ground][-_KEPT_GROUNDS:]
        return ground

    def grounds(self, component: int, points: Array) -> Iterator[Ground]:
        """Round the points, ever wider, and at last all of it."""
        if component not in self._spans_m:
            self._spans_m[component] = np.ptp(self.layout.poses[self.layout.components == component, :2], axis=0)
        span_m, margin_m = self._spans_m[component], _MARGIN_M
        while span_m.prod() > _SMALL_M2 and 2 * margin_m < span_m.max():
            low, high = points[:, :2].min(0) - margin_m, points[:, :2].max(0) + margin_m
            yield self.ground(component, _SNAP_M * np.array([np.floor(low / _SNAP_M), np.ceil(high / _SNAP_M)]))
            margin_m *= 2
        yield self.ground(component)

    def warmed(self, like: "Atlas") -> "Atlas":
        """With the ground ready wherever missions have used the other's, so that none waits for it."""
        for ground in like._grounds:
            (component,), (pose,) = self.layout.resolve(ground.views[:1])
            if component != UNPLACED and in_box(ground.box, pose):
                self.ground(int(component), ground.box)
        return self
