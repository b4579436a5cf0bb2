"""Building one room: its walls, and what stands and hangs in it."""

from dataclasses import dataclass, replace

import numpy as np

from rana_ros.core.geometry import Array, Pose2, compose, transform
from sim_bridge.simulators import textures
from sim_bridge.simulators.furniture import Model, catalogue
from sim_bridge.simulators.plans import Opening, Room
from sim_bridge.simulators.scene import Scene, Surface, Thing

HALF_WALL_M = 0.06
DOOR_HEIGHT_M = 2.05
_AGAINST_WALLS = {
    "living": "sofa,cabinet,bookcase,armchair,armchair,plant,lamp,cabinet,plant,clutter,sofa",
    "kitchen": "fridge,counter,counter,stove,counter,counter,cabinet,plant,washer",
    "bedroom": "bed,wardrobe,nightstand,cabinet,desk,chair,lamp,clutter,plant",
    "bathroom": "toilet,washbasin,bath,washer,cabinet,clutter",
    "study": "desk,bookcase,bookcase,armchair,cabinet,plant,lamp,clutter",
    "dining": "cabinet,bookcase,plant,cabinet,lamp,clutter",
    "corridor": "cabinet,plant,clutter,chair",
    "office": "desk,desk,desk,bookcase,cabinet,plant,clutter",
    "meeting": "cabinet,plant,bookcase",
}
_IN_THE_MIDDLE = {"living": "coffee table", "kitchen": "table", "dining": "table", "meeting": "table"}
_TOPS = {"cabinet", "desk", "nightstand", "table", "coffee table", "washer"}
_WHITE = np.ones(3)


@dataclass(frozen=True)
class Style:
    """What the rooms of one building share."""

    height_m: float
    paint: Array
    trim: Array
    flooring: Array
    ceiling: Array | None
    models: dict[str, list[Model]]


@dataclass
class _Wall:
    """`frame` is at one end, facing into the room; the wall runs along its +Y. `taken` holds (y0, y1, z0, z1)."""

    frame: Pose2
    length_m: float
    taken: list[tuple[float, float, float, float]]

    def claim(self, middle: float, width: float, bottom: float, top: float) -> bool:
        start, end = middle - width / 2, middle + width / 2
        clash = any(start < y1 and end > y0 and bottom < z1 and top > z0 for y0, y1, z0, z1 in self.taken)
        if clash or start < 0 or end > self.length_m:
            return False
        self.taken.append((start, end, bottom, top))
        return True


def _quad(corner: Array, across: Array, up: Array, texture: Array | None, uv: Array, colour: Array = _WHITE) -> Surface:
    """`uv` is the texture's low and high corner."""
    unit = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]], np.float32)
    return Surface(corner + unit @ np.array([across, up]), colour, texture, uv[0] + unit * (uv[1] - uv[0]))


_WHOLE = np.array([[0.002, 0.002], [0.998, 0.998]])


class RoomBuilder:
    """Adds one room to a scene. Rooms built from equal seeds look alike."""

    def __init__(self, scene: Scene, room: Room, style: Style, seed: int) -> None:
        self._scene, self._room, self._style = scene, room, style
        self._rng = np.random.default_rng(seed)
        self._low, self._high = room.low + HALF_WALL_M, room.high - HALF_WALL_M
        (x0, y0), (x1, y1) = self._low, self._high
        frames = Pose2(x0, y0, 0), Pose2(x1, y0, np.pi / 2), Pose2(x1, y1, np.pi), Pose2(x0, y1, -np.pi / 2)
        self._walls = [_Wall(frame, span, []) for frame, span in zip(frames, (y1 - y0, x1 - x0) * 2, strict=True)]
        self._footprints: list[Array] = []
        self._models = {name: models[self._rng.integers(len(models))] for name, models in style.models.items()}

    def build(self, openings: list[Opening]) -> None:
        rng, style, room = self._rng, self._style, self._room
        flooring = style.flooring if rng.random() < 0.55 else textures.flooring(rng)
        self._slab(room.low, room.high, 0, flooring, np.array([room.low, room.high]) / rng.uniform(1.3, 2.2))
        if style.ceiling is not None:
            self._slab(room.low, room.high, style.height_m, style.ceiling, np.array([room.low, room.high]) / 2.4)
        covering = textures.wall(rng, style.paint)
        coverings = [textures.wall(rng, style.paint) if rng.random() < 0.15 else covering for _ in self._walls]
        for wall, texture in zip(self._walls, coverings, strict=True):
            self._raise(wall, texture, openings)
        if room.kind != "corridor" and rng.random() < 0.45:
            middle, half = rng.normal((room.low + room.high) / 2, 0.1), room.size * rng.uniform(0.15, 0.3, 2)
            self._slab(middle - half, middle + half, 0.01, textures.picture(rng), _WHOLE)
        for category in _AGAINST_WALLS[room.kind].split(","):
            self._stand(category)
        self._footprints = [_footprint(thing.pose, np.array(thing.size_m)) for thing in self._scene.things]
        if room.kind in _IN_THE_MIDDLE:
            self._centrepiece(_IN_THE_MIDDLE[room.kind])
        for category in rng.choice(["chair", "armchair", "sofa", "clutter", "plant"], int(room.size.prod() / 12)):
            model, pose = self._pick(category), Pose2.at(rng.uniform(self._low, self._high), rng.uniform(-np.pi, np.pi))
            if self._fits(pose, model.size + 1.3, 0):
                self._put(model, pose)
        for wall in self._walls:
            for _ in range(round(wall.length_m * rng.uniform(0.6, 1.8))):
                self._hang(wall)

    def _slab(self, low: Array, high: Array, z: float, texture: Array, uv: Array) -> None:
        across, up, _ = np.diag([*(high - low), 0])
        self._scene.surfaces.append(_quad(np.array([*low, z]), across, up, texture, uv))

    def _panel(
        self, wall: _Wall, out: float, span: tuple[float, ...], texture: Array | None, uv: Array = _WHOLE
    ) -> None:
        """A rectangle (y0, y1, z0, z1) standing `out` from the wall, in the trim's colour if it has no texture."""
        y0, y1, z0, z1 = span
        _, across, up = np.diag([0, y1 - y0, z1 - z0])
        colour = self._style.trim if texture is None else _WHITE
        self._scene.surfaces.append(_quad(np.array([out, y0, z0]), across, up, texture, uv, colour).moved(wall.frame))

    def _raise(self, wall: _Wall, texture: Array, openings: list[Opening]) -> None:
        def cover(*span: float) -> None:
            self._panel(wall, 0, span, texture, np.reshape(span, (2, 2)).T / 1.5)

        height, gaps = self._style.height_m, []
        for opening in openings:
            ends = np.array([[opening.start, opening.at], [opening.end, opening.at]])[:, :: 1 - 2 * opening.axis]
            out, along = transform((0, 0, -wall.frame.yaw), ends - wall.frame[:2]).T
            if np.allclose(out, -HALF_WALL_M) and along.min() >= 0 and along.max() <= wall.length_m:
                gaps.append((along.min(), along.max()))
        edges = [0, *np.ravel(sorted(gaps)), wall.length_m]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            cover(start, end, 0, height)
            self._panel(wall, 0.008, (start, end, 0, 0.09), None)
        for start, end in gaps:
            cover(start, end, DOOR_HEIGHT_M, height)
            self._panel(wall, 0.01, (start, end, DOOR_HEIGHT_M, DOOR_HEIGHT_M + 0.07), None)
            out, _, up = np.diag([-HALF_WALL_M, 0, DOOR_HEIGHT_M])
            reveals = [(np.array([0, y, 0]), up) for y in (start, end)]
            reveals.append((np.array([0, start, DOOR_HEIGHT_M]), np.array([0, end - start, 0])))
            for corner, side in reveals:
                self._scene.surfaces.append(_quad(corner, out, side, None, _WHOLE, self._style.trim).moved(wall.frame))
            for y in (start - 0.07, end):
                self._panel(wall, 0.01, (y, y + 0.07, 0, DOOR_HEIGHT_M + 0.07), None)
            wall.taken.append((start - 0.1, end + 0.1, 0, height))
            landing = Pose2.of(compose(wall.frame, (0.5, (start + end) / 2, 0)))
            self._footprints.append(_footprint(landing, np.array([1.0, end - start + 0.2])))

    def _pick(self, category: str) -> Model:
        """Desks and dining chairs match within a room; other things vary."""
        models = self._style.models[category] if category not in ("ornament", "fixture") else catalogue()[category]
        return self._models[category] if category in ("desk", "chair") else models[self._rng.integers(len(models))]

    def _fits(self, pose: Pose2, size: Array, gap_m: float) -> bool:
        box = _footprint(pose, size)
        inside = (box[0] > self._low - 0.01).all() and (box[1] < self._high + 0.01).all()
        return bool(inside) and not any(
            (box[0] - gap_m < other[1]).all() and (box[1] + gap_m > other[0]).all() for other in self._footprints
        )

    def _put(self, model: Model, pose: Pose2, lift_m: float = 0.0) -> None:
        rng, first = self._rng, len(self._scene.surfaces)
        tint = textures.colour(rng, 0.6, 0.45) if model.category != "plant" and rng.random() < 0.35 else _WHITE
        self._scene.surfaces += [
            replace(part, colour=part.colour * tint).moved(pose, lift_m) for part in model.surfaces
        ]
        if not lift_m:
            self._footprints.append(_footprint(pose, model.size))
        if model.category in _TOPS and model.size[2] < 1.2 and rng.random() < 0.75:
            screen = model.category == "cabinet" and model.size[1] > 0.8 and rng.random() < 0.6
            spot = compose(pose, (0, 0 if screen else rng.uniform(-0.25, 0.25) * model.size[1], 0))
            self._put(self._pick("tv" if screen else "ornament"), Pose2.of(spot), model.size[2])
        surfaces = range(first, len(self._scene.surfaces))
        self._scene.things.append(Thing(model.category, pose, lift_m, tuple(model.size.tolist()), surfaces, model.key))

    def _stand(self, category: str) -> None:
        """Against a wall, with a way past it left clear."""
        rng, model = self._rng, self._pick(category)
        depth, width, height = model.size
        for _ in range(12):
            side = rng.integers(4)
            wall, across = self._walls[side], self._walls[side - 1].length_m
            middle = np.clip(rng.uniform(-0.1, 1.1) * wall.length_m, width / 2 + 0.01, wall.length_m - width / 2 - 0.01)
            pose = Pose2.of(compose(wall.frame, (depth / 2 + 0.02, middle, 0)))
            front = Pose2.of(compose(pose, (depth / 2 + 0.4, 0, 0)))
            clear = across - depth > 0.85 and self._fits(front, np.array([0.78, width]), 0)
            if clear and self._fits(pose, model.size, 0) and wall.claim(middle, width, 0, height + 0.1):
                self._put(model, pose)
                self._footprints.append(_footprint(front, np.array([0.78, width])))
                if category in ("counter", "stove"):
                    self._mount(wall, "wall cabinet", middle, 1.45)
                return

    def _centrepiece(self, category: str) -> None:
        rng, table, chair = self._rng, self._pick(category), self._pick("chair")
        seats = 2 * chair.size[0] * (category == "table")
        for _ in range(15):
            pose = Pose2.at(rng.uniform(self._low, self._high), rng.integers(2) * np.pi / 2 + rng.normal(0, 0.08))
            if self._fits(pose, table.size[:2] + np.array([seats + 1.3, 1.3]), 0):
                self._put(table, pose)
                for side in (-1, 1) if seats else ():
                    for along in (-0.25, 0.25) if table.size[1] > 1.15 else (0,):
                        out, yaw = side * (table.size[0] + chair.size[0] / 2) / 2, (side + 1) * np.pi / 2
                        seat = compose(pose, (out, along * table.size[1], yaw + rng.normal(0, 0.15)))
                        self._put(chair, Pose2.of(seat))
                return

    def _mount(self, wall: _Wall, category: str, middle: float, lift_m: float, out_m: float | None = None) -> None:
        model = self._pick(category)
        depth, width, height = model.size
        if lift_m + height < self._style.height_m and wall.claim(middle, width, lift_m, lift_m + height):
            out = depth / 2 if out_m is None else out_m
            self._put(model, Pose2.of(compose(wall.frame, (out, middle, 0))), lift_m)

    def _hang(self, wall: _Wall) -> None:
        rng = self._rng
        middle = rng.uniform(0.05, 0.95) * wall.length_m
        kinds = ["picture", "window", "socket", "fixture", "radiator", "door", "curtain"]
        kind = rng.choice(kinds, p=[0.46, 0.16, 0.12, 0.1, 0.07, 0.06, 0.03])
        if kind == "fixture":
            self._mount(wall, kind, middle, rng.uniform(1.2, 1.8))
        elif kind in ("radiator", "door", "curtain"):
            self._mount(wall, kind, middle, 0.12 if kind == "radiator" else 0.001, 0.03)
        else:
            width, height, centre = {
                "picture": (rng.uniform(0.3, 1.2), rng.uniform(0.3, 0.9), rng.uniform(1.2, 1.7)),
                "window": (rng.uniform(0.8, 1.9), rng.uniform(1.0, 1.3), 1.55),
                "socket": (rng.uniform(0.08, 0.16), 0.09, rng.choice([0.3, 1.1])),
            }[kind]
            if wall.claim(middle, width, centre - height / 2, centre + height / 2):
                paint = {"picture": textures.picture, "window": textures.window}.get(kind)
                self._panel(wall, 0.015, wall.taken[-1], paint(rng) if paint else None)


def _footprint(pose: Pose2, size: Array) -> Array:
    """The low and high corner of the box round a rectangle."""
    corners = transform(pose, np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * size[:2] / 2)
    return np.array([corners.min(0), corners.max(0)])
