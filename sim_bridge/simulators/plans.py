"""Seeded floor plans: rectangular rooms and the openings between them."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from rana_ros.core.geometry import Array

Rng = np.random.Generator
_NARROWEST_ROOM_M = 2.3


@dataclass(frozen=True)
class Room:
    """Between the middles of its walls."""

    low: Array
    high: Array
    kind: str = ""

    @property
    def size(self) -> Array:
        return np.asarray(self.high - self.low)

    def part(self, axis: int, start: float, end: float, kind: str = "") -> "Room":
        low, high = self.low.copy(), self.high.copy()
        low[axis], high[axis] = start, end
        return Room(low, high, kind)


@dataclass(frozen=True)
class Opening:
    """A gap in a wall that runs along `axis`, and stands at `at` on the other."""

    axis: int
    at: float
    start: float
    end: float


@dataclass(frozen=True)
class Plan:
    rooms: list[Room]
    openings: list[Opening]


def house_plan(rng: Rng) -> Plan:
    whole = Room(np.zeros(2), np.array([rng.uniform(9, 15), rng.uniform(7, 11)]))
    rooms, wings = [], [whole]
    if rng.random() < 0.65:
        if rng.random() < 0.6:
            cut = rng.uniform(3.5, 5.5)
            rooms += _split(rng, whole.part(0, 0, cut), 45)
            whole = whole.part(0, cut, whole.high[0])
        width = rng.uniform(1.2, 1.9)
        side = rng.uniform(0.38, 0.62) * (whole.high[1] - width)
        rooms.append(whole.part(1, side, side + width, "corridor"))
        wings = [whole.part(1, 0, side), whole.part(1, side + width, whole.high[1])]
    for wing in wings:
        rooms += _split(rng, wing, rng.uniform(16, 40))
    if len(rooms) > 5 and rng.random() < 0.4:
        rooms.pop()  # A corner room: the house becomes an L.
    by_area = sorted((room for room in rooms if not room.kind), key=lambda room: -room.size.prod())
    kinds = ["living", "kitchen", "bedroom", *rng.choice(["bedroom", "bedroom", "study", "dining"], len(rooms))]
    kinds[len(by_area) - 1] = "bathroom"
    rooms = [room for room in rooms if room.kind]
    rooms += [replace(room, kind=str(kind)) for room, kind in zip(by_area, kinds, strict=False)]
    return Plan(rooms, _connect(rng, rooms, extra=0.25))


def office_plan(rng: Rng) -> Plan:
    """One long corridor, or two joined by cross passages, lined with rooms of one width."""
    whole = Room(np.zeros(2), np.array([rng.uniform(28, 38), 0.0]))
    width, bay = rng.uniform(1.6, 2.3), rng.uniform(3.4, 4.6)
    cuts = np.linspace(0, whole.high[0], round(whole.high[0] / bay) + 1)
    rows = 2 if rng.random() < 0.5 else 3
    rooms, side = [], 0.0
    for row in range(rows):
        strip = whole.part(1, side, side + rng.uniform(3.4, 4.8))
        kinds = rng.choice(
            ["office", "meeting", "kitchen", "living"], len(cuts) - 1, p=[0.7, 0.14, 0.08, 0.08]
        ).tolist()
        if row == 1 and rows == 3:
            kinds[0] = kinds[-1] = "corridor"
        rooms += [strip.part(0, *span, kind) for span, kind in zip(pairwise(cuts), kinds, strict=True)]
        side = strip.high[1] + width
        if row < rows - 1:
            rooms.append(whole.part(1, strip.high[1], side, "corridor"))
    return Plan(rooms, _connect(rng, rooms, extra=0.05))


def _split(rng: Rng, room: Room, largest_m2: float) -> list[Room]:
    axis = int(room.size.argmax())
    if room.size.prod() < largest_m2 or room.size[axis] < 2 * _NARROWEST_ROOM_M:
        return [room]
    cut = rng.uniform(room.low[axis] + _NARROWEST_ROOM_M, room.high[axis] - _NARROWEST_ROOM_M)
    halves = room.part(axis, room.low[axis], cut), room.part(axis, cut, room.high[axis])
    return [part for half in halves for part in _split(rng, half, largest_m2)]


def _connect(rng: Rng, rooms: list[Room], extra: float) -> list[Opening]:
    """Doors from corridors first, then enough to reach every room, and a few that make loops."""
    shared = []
    for (i, a), (j, b) in combinations(enumerate(rooms), 2):
        low, high = np.maximum(a.low, b.low), np.minimum(a.high, b.high)
        axis = int((high - low).argmax())
        if abs(high[1 - axis] - low[1 - axis]) < 1e-6 and high[axis] - low[axis] > 1.15:
            rank = rng.random() - [a.kind, b.kind].count("corridor") + 0.9 * ("bathroom" in (a.kind, b.kind))
            shared.append((rank, i, j, Opening(axis, low[1 - axis], low[axis] + 0.1, high[axis] - 0.1)))
    joined, openings = DisjointSet(range(len(rooms))), []
    for _, i, j, wall in sorted(shared, key=lambda entry: entry[0]):
        kinds = {rooms[i].kind, rooms[j].kind}
        if joined.merge(i, j) or kinds == {"corridor"} or rng.random() < extra:
            span = wall.end - wall.start
            open_plan = kinds <= {"living", "kitchen", "dining", "corridor"} and rng.random() < 0.55
            width = span if kinds == {"corridor"} else rng.uniform(1.4, 5) if open_plan else rng.uniform(0.85, 1.1)
            start = wall.start + rng.random() * max(0, span - width)
            openings.append(replace(wall, start=start, end=min(wall.end, start + width)))
    return openings
