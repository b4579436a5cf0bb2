"""Leaving out of a drive the stretches that the store shows already."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

from rana_ros.core.geometry import ORIGIN, Pose2, between, length
from rana_ros.core.values import Place, View

OVERLAP = 5
"""Covered keyframes that are kept on each side of a new stretch, so that it can be linked to the rest."""
_NEWS, _OF_THE_LAST = 5, 7
_SLACK_M, _DRIFT = 1.2, 0.04
_ANCHORS = 80
_Payload = TypeVar("_Payload")


@dataclass(frozen=True)
class Cover:
    """Where a frame was taken, by a stored view that shows the same. A `blank` frame proves nothing either way."""

    place: Place | None = None
    blank: bool = False
    changed: bool = False
    """Views were taken from about there, but show something else. Such a frame counts double."""


@dataclass(frozen=True)
class Expectation:
    place: Place
    slack_m: float


@dataclass(frozen=True)
class _Anchor:
    place: Place
    odom: Pose2
    travelled_m: float


class Sieve(Generic[_Payload]):
    """One trail. Show it every keyframe, and store those that it gives back."""

    def __init__(self) -> None:
        self._held: deque[tuple[_Anchor, _Payload]] = deque(maxlen=OVERLAP + _OF_THE_LAST)
        self._anchors: deque[_Anchor] = deque(maxlen=_ANCHORS)
        self._news: deque[int] = deque(maxlen=_OF_THE_LAST)
        self._last: _Anchor | None = None
        self._owed, self._ever_covered = 0, False

    def expectations(self, view: View) -> list[Expectation]:
        """Where odometry puts the next keyframe, from the last matches and kept views, the latest first."""
        now_m, odom = self._last.travelled_m if self._last else 0.0, view.odom or ORIGIN
        return [
            Expectation(one.place.moved(between(one.odom, odom)), _SLACK_M + _DRIFT * (now_m - one.travelled_m))
            for one in sorted(self._anchors, key=lambda one: -one.travelled_m)
        ]

    def offer(self, view: View, cover: Cover | None, payload: _Payload) -> list[_Payload]:
        """With no `cover`, nothing is known, and the frame is kept."""
        odom, last = view.odom or ORIGIN, self._last
        self._last = _Anchor(
            Place(view.id), odom, last.travelled_m + float(length(between(last.odom, odom))) if last else 0
        )
        self._held.append((self._last, payload))
        if cover is None:
            self._owed = OVERLAP
        elif cover.place:
            self._anchors.append(_Anchor(cover.place, odom, self._last.travelled_m))
            self._news.append(0)
            self._owed, self._ever_covered = max(self._owed - 1, 0), True
        elif not cover.blank:
            self._news.append(1 + cover.changed)
            self._owed = OVERLAP if sum(self._news) >= _NEWS else self._owed
        return self._release() if self._owed or (not self._ever_covered and len(self._held) >= OVERLAP) else []

    def finish(self) -> list[_Payload]:
        """What is left to store at the trail's end."""
        return [] if self._ever_covered else self._release()

    def _release(self) -> list[_Payload]:
        held = list(self._held)
        self._held.clear()
        self._anchors.extend(anchor for anchor, _ in held)
        return [payload for _, payload in held]
