"""How far along its trail each view lies, and its spot: the run of views that are near enough to show the same."""

import math
import threading
from collections.abc import Sequence

from rana_ros.core.geometry import Pose2
from rana_ros.core.values import View

NEIGHBOURHOOD_M = 3.0
"""Views this near along a trail are joined by odometry, and would crowd out the links that close loops."""
_SPOT_M, _SPOT_RAD = 0.6, 0.45


class Drives:
    """By row. A spot is named by the row of its first view."""

    def __init__(self, views: Sequence[View]) -> None:
        self._views, self._lock, self._last = views, threading.Lock(), dict[str, int]()
        self.travelled_m, self.spots = list[float](), list[int]()

    def caught_up(self) -> "Drives":
        """With the views that have been appended since."""
        with self._lock:
            for view in self._views[len(self.spots) :]:
                self._append(view)
        return self

    def _append(self, view: View) -> None:
        row, last = len(self.spots), self._last.get(view.trail)
        travelled_m, spot = 0.0, row
        if last is not None and view.odom is not None:
            travelled_m = self.travelled_m[last] + self._apart(last, view.odom)[0]
            if view.position > self._views[last].position + 1:  # Odometry does not join views across a gap.
                travelled_m += NEIGHBOURHOOD_M
            drift_m, drift_rad = self._apart(self.spots[last], view.odom)
            spot = self.spots[last] if drift_m < _SPOT_M and drift_rad < _SPOT_RAD else row
        self.travelled_m.append(travelled_m)
        self.spots.append(spot)
        self._last[view.trail] = row

    def _apart(self, row: int, odom: Pose2) -> tuple[float, float]:
        """In metres and radians. NumPy would take most of a large store's start over this."""
        other = self._views[row].odom or odom
        return math.dist(other[:2], odom[:2]), abs(math.remainder(other.yaw - odom.yaw, math.tau))
