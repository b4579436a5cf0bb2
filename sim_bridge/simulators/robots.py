"""The protocol's two robots and Habitat's for ObjectNav, and their odometry."""

from dataclasses import dataclass, field

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2, compose
from rana_ros.core.values import STEP_M, TURN_RAD


@dataclass(frozen=True)
class Robot:
    radius_m: float
    height_m: float
    camera: Camera
    turn_rad: float = field(default=TURN_RAD, repr=False)

    def settings(self) -> dict[str, float]:
        """What the robot's owner would tell rana_ros about it. Simulated scenes have no stairs and no glass."""
        return {
            "robot.radius_m": self.radius_m,
            "camera.height_m": self.camera.mount_height_m,
            "robot.speed_mps": 0.6,
            "robot.turn_rps": 1.5,
            "robot.accel_mps2": 1.5,
            "robot.turn_accel_rps2": 6.0,
            "robot.shortcuts": True,
        }


ROBOTS = {
    "paper": Robot(0.1, 1.5, Camera.from_hfov(224, 224, 90, 1.25)),
    "turtlebot": Robot(0.18, 0.45, Camera.from_hfov(300, 225, 69, 0.3)),
    "locobot": Robot(0.18, 0.88, Camera.from_hfov(224, 224, 79, 0.88), 3 * TURN_RAD),
}


class Odometry:
    """Starts at zero. Each 0.25 m step errs by 4% of its length and 0.02 rad a metre; each 10° turn by 3%."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.pose = rng, Pose2()

    def add(self, distance_m: float, turn_rad: float) -> None:
        # Errors add as a random walk, so a motion drifts equally however finely it is cut.
        steps, turns = np.sqrt(abs(distance_m) * STEP_M), np.sqrt(abs(turn_rad) * TURN_RAD)
        errors = self._rng.normal(0, [0.04 * steps, np.hypot(0.02 * steps, 0.03 * turns)])
        self.pose = Pose2.of(compose(self.pose, (distance_m + errors[0], 0, turn_rad + errors[1])))
