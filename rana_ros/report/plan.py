"""One component of the layout as the parts of an SVG drawing, in metres with y down."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.values import Place
from rana_ros.retrieval.ground import CELL_M, Ground
from rana_ros.retrieval.layout import Layout
from rana_ros.retrieval.posegraph import Edges

_MOST_LINKS = 1500


class Plan:
    def __init__(self, layout: Layout, ground: Ground, component: int) -> None:
        self._layout, self.number, self.rows = layout, component, ground.rows
        self.trails = len({layout.views[row].trail for row in self.rows})
        known = ground.seen.known
        cells = np.argwhere((known > 0.3) | ground.driven)
        low, high = ground.lattice.points([cells.min(0) - 4, cells.max(0) + 4])
        self.box = (low[0], -high[1], *(high - low))
        low, high = ground.lattice.points(np.array([(0, 0), ground.lattice.shape]) - 0.5)
        self.ground_box = (low[0], -high[1], *(np.array(ground.lattice.shape) * CELL_M))
        grey = 255 - 200 * np.clip(2 * ground.seen.taken - 0.4, 0, 1)
        picture = np.dstack([grey, grey, grey, 255 * known]).transpose(1, 0, 2)[::-1].astype(np.uint8)
        self.ground = "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()
        self.views = "".join(f"M{x:.2f} {-y:.2f}h0" for x, y, _ in layout.poses[self.rows])
        self.drives = self._segments(layout.odometry)
        self.links = self._segments(layout.links[np.arange(0, len(layout.links), 1 + len(layout.links) // _MOST_LINKS)])

    def _segments(self, edges: Edges) -> str:
        edges, poses = edges[self._layout.components[edges.a] == self.number], self._layout.poses
        return "".join(
            f"M{a[0]:.2f} {-a[1]:.2f}L{b[0]:.2f} {-b[1]:.2f}"
            for a, b in zip(poses[edges.a], poses[edges.b], strict=True)
        )

    def marks(self, places: Sequence[Place]) -> list[Array]:
        """x, y and heading in degrees, of those places that lie in this component."""
        found = map(self._layout.find, places)
        return [np.round(pose * [1, -1, -180 / np.pi], 2) for component, pose in found if component == self.number]

    def line(self, places: Sequence[Place]) -> str:
        return " ".join(f"{x},{y}" for x, y, _ in self.marks(places))
