"""One robot in one world."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, between, wrap
from rana_ros.core.values import TURN_RAD, Frame, Motion, Tilt
from sim_bridge.names import SimName
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.glb import cached_glb
from sim_bridge.simulators.habitat import HabitatWorld, is_native
from sim_bridge.simulators.person import Person
from sim_bridge.simulators.renderer import SKY, Renderer
from sim_bridge.simulators.robots import Odometry, Robot
from sim_bridge.simulators.scene import Scene
from sim_bridge.simulators.world import Spot, World

_ROUNDING_M = 1e-4
_MOST_TILT_DEG = 60.0


def open_world(scene: str | Scene, sim: SimName, radius_m: float, height_m: float) -> World:
    """Habitat gets any scene that was not prepared for it with the embedded simulator's lamps painted on."""
    if sim == "habitat" and isinstance(scene, str) and is_native(Path(scene)):
        return HabitatWorld(Path(scene), radius_m, height_m)
    scene = load_scene(scene) if isinstance(scene, str) else scene
    if sim == "habitat":
        return HabitatWorld(cached_glb(scene), radius_m, height_m, SKY)
    return EmbeddedWorld(Renderer(scene), radius_m, height_m)


class Simulator:
    """A plain pose stands for a spot at height zero."""

    def __init__(self, scene: str | Scene, robot: Robot, sim: SimName = "embedded") -> None:
        self.robot, self.world = robot, open_world(scene, sim, robot.radius_m, robot.height_m)
        rng = np.random.default_rng(0)
        self.place(self.world.random_spot(rng), rng)

    @property
    def pose(self) -> Pose2:
        return self.spot.pose

    @property
    def floor(self) -> Floor:
        """The one that the robot is on."""
        return self.world.floor(self.spot.z)

    def place(self, spot: Spot | Pose2, rng: np.random.Generator) -> None:
        """Put the robot down, with its odometry and its counts at zero."""
        self.spot, self.odometry = Spot(*spot), Odometry(rng)
        self.travelled_m, self.collisions, self.tilt_deg = 0.0, 0, 0.0
        self.person: Person | None = None
        self.touching: Literal["scene", "person"] | None = None

    def move(self, distance_m: float, turn_rad: float, grip: float = 1.0) -> None:
        """Forward, then turn. Only the share `grip` of what the wheels do moves the body, but odometry counts all."""
        start, wanted_m = self.spot, grip * distance_m
        end = self.world.advance(start, wanted_m) if wanted_m else start
        made_m = float(between(start.pose, end.pose)[0]) if wanted_m else 0.0
        self.touching = "scene" if abs(made_m - wanted_m) > _ROUNDING_M else None
        if made_m and self.person and self.person.gap_m(end.pose) < self.robot.radius_m:
            end, made_m, self.touching = start, 0.0, "person"
        self.collisions += self.touching is not None
        self.travelled_m += float(np.linalg.norm(end.point - start.point))
        self.spot = end._replace(yaw=float(wrap(start.yaw + grip * turn_rad)))
        self.odometry.add(made_m / grip, turn_rad)

    def act(self, action: Motion, own_turns: bool = False) -> None:
        """A turn is 10°, or with `own_turns`, the robot's own."""
        if isinstance(action, Tilt):
            self.tilt_deg = float(np.clip(self.tilt_deg + action.value, -_MOST_TILT_DEG, _MOST_TILT_DEG))
        else:
            self.move(action.value.x, action.value.yaw * (self.robot.turn_rad / TURN_RAD if own_turns else 1))

    @property
    def camera(self) -> Camera:
        return replace(self.robot.camera, mount_pitch_deg=self.robot.camera.mount_pitch_deg + self.tilt_deg)

    def photo(self, spot: Spot | Pose2) -> Array:
        return self.world.colour(self.robot.camera, Spot(*spot))

    def frame(self) -> Frame:
        """All that the robot can know."""
        image = self.world.colour(camera := self.camera, self.spot)
        if self.person:
            self.person.paint(image, self.world, camera, self.spot)
        return Frame(image, camera, self.odometry.pose)

    def distance_to(self, goal: Spot) -> float:
        return float(self.world.geodesics(goal, self.spot.point[None])[0])

    def scan(self, bearings: Array, reach_m: float) -> Array:
        """As a lidar in the middle of the base would give it."""
        ranges_m, headings = self.floor.scan(self.pose, bearings, reach_m), bearings + self.pose.yaw
        directions = np.column_stack([np.cos(headings), np.sin(headings)])
        return np.minimum(ranges_m, self.person.distances(self.pose, directions)) if self.person else ranges_m
