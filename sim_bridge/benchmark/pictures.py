"""An episode to look at: a picture of how it ended, or a video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2, compose
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.metrics import Record
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.world import ONE_FLOOR_M, Spot

_SIDE_PX, _TITLE_PX = 640, 24
_GREY, _BLUE, _GREEN, _RED = (185, 185, 185), (30, 90, 220), (0, 160, 60), (220, 40, 40)
_FRAMES_A_SECOND = 10


def _plan(
    floor: Floor, episode: Episode, path: Sequence[Pose2], stored: Iterable[Pose2] = (), believed: Pose2 | None = None
) -> Array:
    zoom = _SIDE_PX / max(floor.lattice.shape)
    grey = np.where(floor.solid, 90, np.where(floor.free, 255, 225)).astype(np.uint8).T[::-1]
    plan = cv2.cvtColor(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)

    def pixels(points: Array) -> Array:
        cells = ((points[..., :2] - floor.lattice.origin) / floor.lattice.cell_m + 0.5) * zoom
        return np.asarray(cells * [1, -1] + [0, len(plan)], np.int32)

    def arrow(pose: Pose2, colour: tuple[int, int, int], length_m: float, thickness: int) -> None:
        tail, tip = pixels(np.array([pose, compose(pose, (length_m, 0, 0))])).tolist()
        cv2.arrowedLine(plan, tail, tip, colour, thickness, cv2.LINE_AA, tipLength=0.4)

    if episode.view_points is not None and len(episode.view_points):
        cv2.polylines(plan, list(pixels(episode.view_points)[:, None]), True, (170, 225, 185), 3)
    for pose in stored:
        arrow(pose, _GREY, 0.12, 1)
    cv2.polylines(plan, [pixels(np.array(path))], False, _BLUE, 2, cv2.LINE_AA)
    arrow(path[-1], _BLUE, 0.4, 2)
    arrow(episode.goal.pose, _GREEN, 0.6, 3)
    if believed:
        arrow(believed, _RED, 0.5, 2)
    return plan


def _tile(image: Array | None, side_px: int, label: str = "") -> Array:
    tile = np.full((side_px, side_px, 3), 255, np.uint8)
    if image is not None:
        zoom = side_px / max(image.shape[:2])
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        tile[: image.shape[0], : image.shape[1]] = image
    for colour, thickness in (((255, 255, 255), 3), ((0, 0, 0), 1)):
        cv2.putText(tile, label, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, thickness, cv2.LINE_AA)
    return tile


def _page(plan: Array, photo: Array, view: Array) -> Array:
    views = np.vstack([_tile(photo, _SIDE_PX // 2, "goal"), _tile(view, _SIDE_PX // 2, "view")])
    return np.hstack([_tile(plan, _SIDE_PX), views])


def draw(record: Record, episode: Episode, floor: Floor, stored: Iterable[Spot], photo: Array, view: Array) -> Array:
    """The photo, the last view, and a map: stored views grey, path blue, goal green, believed goal red."""
    poses = [spot.pose for spot in stored if abs(spot.z - record.heights_m[-1]) < ONE_FLOOR_M]
    page = _page(_plan(floor, episode, record.path, poses, record.believed_goal), photo, view)
    page = np.pad(page, ((_TITLE_PX, 0), (0, 0), (0, 0)), constant_values=255)
    title = (
        f"{Path(record.scene).name} #{record.number}: {record.outcome.value}, {record.final_m:.1f} m, {record.cause}"
    )
    cv2.putText(page, title, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return page


class Film:
    """A frame for each step: the map, the goal, the view, and below them the first eight views of the context."""

    def __init__(self, path: Path) -> None:
        self._side_px = _SIDE_PX * 3 // 16
        size = _SIDE_PX * 3 // 2, _SIDE_PX + self._side_px
        self._writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), _FRAMES_A_SECOND, size)
        if not self._writer.isOpened():
            raise RanaError(f"cannot write the video {path}")

    def add(
        self, view: Array, photo: Array, context: list[Array], floor: Floor, episode: Episode, path: list[Spot]
    ) -> None:
        strip = np.hstack([_tile(image, self._side_px) for image in [*context, *[None] * 8][:8]])
        page = _page(_plan(floor, episode, [spot.pose for spot in path]), photo, view)
        self._writer.write(cv2.cvtColor(np.vstack([page, strip]), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        self._writer.release()
