"""The embedded simulator: one robot in one scene."""

from typing import Literal

import numpy as np

from rana_ros.core.geometry import Array, Pose2, compose
from rana_ros.core.values import Action, Frame
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.person import Person
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.robots import Odometry, Robot
from sim_bridge.simulators.scene import Scene


class Simulator:
    def __init__(self, scene: Scene, robot: Robot) -> None:
        self.robot, self.renderer = robot, Renderer(scene)
        self.floor = Floor(self.renderer, robot.radius_m, robot.height_m)
        rng = np.random.default_rng(0)
        self.place(self.floor.random_pose(rng), rng)

    def place(self, pose: Pose2, rng: np.random.Generator) -> None:
        """Put the robot down, with its odometry and its counts at zero."""
        self.pose, self.odometry = pose, Odometry(rng)
        self.travelled_m, self.collisions = 0.0, 0
        self.person: Person | None = None
        self.touching: Literal["scene", "person"] | None = None

    def move(self, distance_m: float, turn_rad: float, grip: float = 1.0) -> None:
        """Forward, then turn. The robot stops where it touches an obstacle, and does not slide.

        Only the share `grip` of what the wheels do moves the body, but odometry counts all of it.
        """
        wanted_m = grip * distance_m
        made_m = self.floor.advance(self.pose, wanted_m) if wanted_m else 0.0
        self.touching = "scene" if made_m != wanted_m else None
        if made_m and self.person and self.person.gap_m(compose(self.pose, (made_m, 0, 0))) < self.robot.radius_m:
            made_m, self.touching = 0.0, "person"
        self.collisions += made_m != wanted_m
        self.travelled_m += abs(made_m)
        self.pose = Pose2.of(compose(self.pose, (made_m, 0, grip * turn_rad)))
        self.odometry.add(made_m / grip, turn_rad)

    def act(self, action: Action) -> None:
        self.move(action.value.x, action.value.yaw)

    def photo(self, pose: Pose2) -> Array:
        return self.renderer.colour(self.robot.camera, pose)

    def frame(self) -> Frame:
        """All that the robot can know."""
        image = self.photo(self.pose)
        if self.person:
            self.person.paint(image, self.renderer, self.robot.camera, self.pose)
        return Frame(image, self.robot.camera, self.odometry.pose)

    def scan(self, bearings: Array, reach_m: float) -> Array:
        """As a lidar in the middle of the base would give it."""
        ranges_m, headings = self.floor.scan(self.pose, bearings, reach_m), bearings + self.pose.yaw
        directions = np.column_stack([np.cos(headings), np.sin(headings)])
        return np.minimum(ranges_m, self.person.distances(self.pose, directions)) if self.person else ranges_m
