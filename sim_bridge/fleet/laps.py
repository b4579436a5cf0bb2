"""How a store grows while a robot drives one route again and again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rana_ros.camera.calibration import Lens
from rana_ros.camera.keyframes import ByOdometry
from rana_ros.core.settings import CameraSettings, IngestSettings
from rana_ros.core.values import View
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.ingesting import ingest_files
from rana_ros.store.recording import Found, Reading, Trail
from rana_ros.store.store import Store
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.evaluation import Stage
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.changes import changed, exposed
from sim_bridge.simulators.expert import drive
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

_WANDER_M = 0.07
Lap = list[tuple[View, bytes]]


@dataclass(frozen=True)
class _Recorded(Reading):
    laps: Sequence[Lap] = ()

    def views(self, source: Path, robot: str) -> Iterator[Found]:
        return (Found(view, jpeg, 1.0, from_drive=True) for lap in self.laps for view, jpeg in lap)


def drive_laps(simulator: Simulator, stops: list[Spot], count: int, rng: np.random.Generator) -> list[Lap]:
    """One trail. Each lap passes the stops a little differently, and each frame has its own exposure."""
    simulator.place(simulator.world.settle(stops[-1]) or stops[-1], rng)
    trail, keyframes, laps = Trail("laps"), ByOdometry(IngestSettings()), list[Lap]()
    for _ in range(count):
        laps.append([])
        for stop in stops:
            near = Spot.at(stop.point + np.append(rng.normal(0, _WANDER_M, 2), 0))
            for action in drive(simulator, simulator.world.settle(near) or stop):
                for _ in range(4):
                    simulator.move(action.value.x / 4, action.value.yaw / 4)
                    if keyframes.wants(simulator.odometry.pose):
                        frame, keyframes.kept = simulator.frame(), simulator.odometry.pose
                        laps[-1].append(trail.view(replace(frame, image=exposed(frame.image, rng)), 0.0))
    return laps


def record_laps(folder: Path, laps: list[Lap], vision: Vision, stage: Stage) -> list[int]:
    """As `rana ingest` would a bag of them. Gives the number of views kept of each."""
    ingest_files(folder, [folder], _Recorded(Lens(CameraSettings()), laps=laps), "laps", vision, stage)
    return [len(lap) - len(Store(folder).unknown([view.id for view, _ in lap])) for lap in laps]


def growth(folder: Path, name: str, vision: Vision, stage: Stage) -> dict[str, Any]:
    """Twenty laps, and one more after a fifth of the furniture has been moved, in the same light."""
    scene, rng = load_scene(name), np.random.default_rng(0)
    moved = replace(changed(scene, rng), seed=scene.seed, light=scene.light)
    before, after = (Simulator(one, ROBOTS["turtlebot"]) for one in (scene, moved))
    stops = [after.spot]
    for _ in range(2):
        stops.append(random_episode(after.world, rng, 4, 8, stops[-1]).goal)
    kept = record_laps(folder / "laps", drive_laps(before, stops, 20, rng), vision, stage)
    (again,) = record_laps(folder / "laps", drive_laps(after, stops, 1, rng), vision, stage)
    figures = {"first_lap": kept[0], "laps_2_to_10": sum(kept[1:10]), "laps_11_to_20": sum(kept[10:])}
    return {"passed": sum(kept[10:]) < 0.1 * kept[0] and again > 0, **figures, "after_a_change": again}
