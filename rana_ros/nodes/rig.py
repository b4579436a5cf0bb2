"""The robot as the policy node sees it, and whether it is fit to drive."""

from collections.abc import Callable, Iterator
from typing import Any

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.core.values import Outcome
from rana_ros.navigation.journal import End
from rana_ros.nodes.base import Check
from rana_ros.nodes.hazards import Hazards
from rana_ros.nodes.lidar import Lidar
from rana_ros.nodes.sensors import Sensors, Shot
from rana_ros.nodes.wheels import Wheels

GIVE_UP_S = 3.0
"""The robot stands still from `robot.sensor_timeout_s`, and the mission ends when a silence has lasted this long."""


class Rig:
    def __init__(
        self,
        node: Any,
        settings: Settings,
        now_s: Callable[[], float],
        on_shot: Callable[[Shot], None] = lambda _: None,
        on_alarm: Callable[[End], None] = lambda _: None,
    ) -> None:
        self._settings, self._unset = settings, settings.unset("robot.radius_m", "camera.height_m")
        self.sensors, self.lidar = Sensors(node, settings.camera, now_s, on_shot), Lidar(node, settings, now_s)
        self.hazards, self.wheels = Hazards(node, settings.robot.base, on_alarm), Wheels(node, settings.robot)
        self._deaf: str | None = None
        self.connect(driving=False)

    def connect(self, driving: bool) -> None:
        """Catch up with the ROS graph."""
        self.hazards.connect()
        self.lidar.connect(driving)
        self._deaf = self.hazards.missing()
        if not self.wheels.heard:
            self.wheels.halt()
            self.wheels.connect()

    def refusal(self) -> End | None:
        reason = self._unset or self.hazards.raised
        return End(Outcome.BLOCKED, reason) if reason else None

    def can_drive(self) -> bool:
        silent = self.sensors.silent(self._settings.robot.sensor_timeout_s) or self.lidar.silent()
        return self.wheels.heard and not (silent or self._deaf)

    def fault(self) -> End | None:
        """What has kept the robot from driving for too long."""
        if silent := self.sensors.silent(GIVE_UP_S):
            return End(Outcome.SENSOR_STALE, self.sensors.why_silent(silent[0]))
        if self.lidar.silent(GIVE_UP_S) or self._deaf:
            return End(Outcome.SENSOR_STALE, self._deaf or self.lidar.why_silent())
        return None if self.wheels.heard else End(Outcome.BLOCKED, self.wheels.describe())

    def checks(self, decode: bool) -> Iterator[Check]:
        """Decoding a frame takes time, which a robot that is driving does not have."""
        robot, camera, lidar = self._settings.robot, self._settings.camera, self._settings.lidar
        mounting = f"radius {robot.radius_m} m, lens at {camera.height_m} m and {camera.pitch_deg}° down"
        yield Check("mounting", not self._unset, self._unset or mounting)
        silent = self.sensors.silent(max(robot.sensor_timeout_s, 1.0))
        for name in ("odom", "camera"):
            yield Check(name, name not in silent, self.sensors.why_silent(name) if name in silent else "arriving")
        if decode and (shot := self.sensors.newest) and "camera" not in silent:
            try:
                yield Check("picture", True, f"{self.sensors.frame(shot).camera.hfov_deg:.0f}° wide")
            except RanaError as error:
                yield Check("picture", False, str(error))
        yield Check("cmd_vel", self.wheels.heard, self.wheels.describe())
        trouble, read = self.hazards.raised or self._deaf, ", ".join(self.hazards.published())
        yield Check("hazards", not trouble, trouble or (f"reading {read}" if read else "no such sensor is published"))
        if self.lidar.silent():
            yield Check("scan", False, self.lidar.why_silent())
        else:
            yield Check("scan", True, f"angle zero at {lidar.yaw_deg}°" if self.lidar.present else "none")
