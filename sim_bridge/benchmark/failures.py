"""Why an episode failed, and a picture of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, compose, length
from rana_ros.core.values import Outcome, Place
from rana_ros.retrieval.layout import Layout
from sim_bridge.benchmark.metrics import SUCCESS_M, Record
from sim_bridge.simulators.embedded import Simulator

_SIDE_PX = 640


@dataclass(frozen=True)
class Truth:
    """The true poses of a store's views."""

    poses: dict[str, Pose2]

    def of(self, place: Place | None) -> Pose2 | None:
        return None if place is None else Pose2.of(compose(self.poses[place.view], place.offset))

    def layout_error_m(self, layout: Layout, a: Place, b: Place) -> float:
        """How wrong the layout is about where `b` lies from `a`."""
        (component, here), (other, there) = layout.find(a), layout.find(b)
        true = between(np.array(self.of(a)), np.array(self.of(b)))
        return float(length(between(here, there) - true)) if component == other else np.inf


def find_cause(record: Record, here: Place | None, goals: list[Place], layout: Layout, truth: Truth) -> str | None:
    """`here` is where the navigator ended by its own belief, and `goals` are all the places that it aimed for."""

    def right(place: Place, pose: Pose2) -> bool:
        return bool(length(between(np.array(truth.of(place)), pose)) < SUCCESS_M)

    if record.success:
        return None
    goal = next((place for place in goals if right(place, record.goal)), None)
    if record.outcome is Outcome.LOST or (here is not None and not right(here, record.path[-1])):
        return "robot lost"
    if goal is None or here is None:
        return "goal misplaced"
    if truth.layout_error_m(layout, here, goal) > SUCCESS_M:
        return "layout wrong"
    if min(length(np.subtract(record.path, record.goal))) < SUCCESS_M and not record.false_arrival:
        return "not confirmed"
    return "stopped short" if record.false_arrival else "blocked"


def draw(record: Record, simulator: Simulator, truth: Truth) -> Array:
    """The photo, the last view, and a map: stored views grey, path blue, goal green, believed goal red."""
    floor = simulator.floor
    zoom = _SIDE_PX / max(floor.lattice.shape)
    grey = np.where(floor.solid, 90, np.where(floor.free, 255, 225)).astype(np.uint8).T[::-1]
    plan = cv2.cvtColor(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)

    def pixels(points: Array) -> Array:
        cells = ((points[..., :2] - floor.lattice.origin) / floor.lattice.cell_m + 0.5) * zoom
        return np.asarray(cells * [1, -1] + [0, len(plan)], np.int32)

    def arrow(pose: Pose2, colour: tuple[int, int, int], length_m: float, thickness: int) -> None:
        tail, tip = pixels(np.array([pose, compose(pose, (length_m, 0, 0))])).tolist()
        cv2.arrowedLine(plan, tail, tip, colour, thickness, cv2.LINE_AA, tipLength=0.4)

    for pose in truth.poses.values():
        arrow(pose, (185, 185, 185), 0.12, 1)
    cv2.polylines(plan, [pixels(np.array(record.path))], False, (30, 90, 220), 2, cv2.LINE_AA)
    arrow(record.path[-1], (30, 90, 220), 0.4, 2)
    arrow(record.goal, (0, 160, 60), 0.6, 3)
    if record.believed_goal:
        arrow(record.believed_goal, (220, 40, 40), 0.5, 2)
    half = _SIDE_PX // 2
    canvas = np.full((_SIDE_PX + 24, _SIDE_PX + half, 3), 255, np.uint8)
    canvas[24 : 24 + len(plan), : plan.shape[1]] = plan
    views = np.vstack([simulator.photo(record.goal), simulator.photo(record.path[-1])])
    views = cv2.resize(views, (half, half * len(views) // views.shape[1]))
    canvas[24 : 24 + len(views), _SIDE_PX:] = views
    title = f"{record.scene} #{record.number}: {record.outcome.value}, {record.final_m:.1f} m away, {record.cause}"
    cv2.putText(canvas, title, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas
