"""The `habitat_bridge` node: a differential-drive robot in a simulated scene, behind standard messages."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from pydantic import Field
from rana_interfaces.msg import SimTruth
from rana_interfaces.srv import SimPhoto
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

from rana_ros.camera.images import to_jpeg
from rana_ros.core.lattice import Paths
from rana_ros.core.settings import Section, make_model
from rana_ros.nodes.base import BaseNode
from rana_ros.nodes.convert import octets, photo_message
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.expert import tour
from sim_bridge.simulators.robots import ROBOTS

TICK_S = 0.05
TICKS_A_FRAME = 2
COMMAND_TIMEOUT_S = 0.5
"""As on a real base, a command that is not repeated lapses."""
TOUR_MPS, TOUR_RPS = 0.65, 1.2


class BridgeSettings(Section):
    scene: str = Field(default="house:10000", description="A mesh file, house:SEED or office:SEED")
    robot: Literal["paper", "turtlebot"] = Field(default="paper", description="The body and camera")
    seed: int = Field(default=0, ge=0, description="For the start, the photos and the noise")
    speed: float = Field(default=1.0, gt=0, le=20, description="Simulated seconds in a real one")


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("habitat_bridge")
        settings = make_model(BridgeSettings, self.values)
        self._simulator = simulator = Simulator(load_scene(settings.scene), ROBOTS[settings.robot])
        self._rng, noise = map(np.random.default_rng, np.random.SeedSequence(settings.seed).spawn(2))
        simulator.place(simulator.floor.random_pose(self._rng), noise)
        self._ticks, self._command, self._commanded_at = 0, (0.0, 0.0), 0
        self._tour: Iterator[tuple[float, float]] = iter(())
        self._tour_done = 1.0
        self._to_goal: Paths | None = None
        self._clock_out = self.create_publisher(Clock, "/clock", 1)
        self._odom_out = self.create_publisher(Odometry, "odom", 10)
        self._image_out = self.create_publisher(Image, "camera/image_raw", qos_profile_sensor_data)
        self._info_out = self.create_publisher(CameraInfo, "camera/camera_info", qos_profile_sensor_data)
        self._truth_out = self.create_publisher(SimTruth, "sim/truth", 1)
        self.create_subscription(Twist, "cmd_vel", self._on_command, 1)
        self.create_service(Trigger, "sim/tour", self._on_tour)
        self.create_service(SimPhoto, "sim/photo", self._on_photo)
        self.create_timer(TICK_S / settings.speed, self._tick)

    def _on_command(self, message: Any) -> None:
        if math.isfinite(message.linear.x + message.angular.z):
            self._command, self._commanded_at = (message.linear.x, message.angular.z), self._ticks

    def _on_tour(self, request: Any, response: Any) -> Any:
        self._tour, self._tour_done, response.success = self._tour_moves(), 0.0, True
        return response

    def _tour_moves(self) -> Iterator[tuple[float, float]]:
        for action, done in tour(self._simulator):
            self._tour_done = done
            distance_m, _, turn_rad = action.value
            ticks = math.ceil((distance_m / TOUR_MPS + abs(turn_rad) / TOUR_RPS) / TICK_S)
            yield from [(distance_m / ticks, turn_rad / ticks)] * ticks
        self._tour_done = 1.0

    def _on_photo(self, request: Any, response: Any) -> Any:
        simulator = self._simulator
        episode = random_episode(simulator.floor, self._rng, start=simulator.pose)
        self._to_goal = simulator.floor.geodesics(episode.goal)
        response.photo, response.distance_m = photo_message(to_jpeg(simulator.photo(episode.goal))), episode.geodesic_m
        return response

    def _tick(self) -> None:
        self._ticks += 1
        fresh = (self._ticks - self._commanded_at) * TICK_S <= COMMAND_TIMEOUT_S
        distance_m, turn_rad = next(self._tour, None) or (speed * TICK_S * fresh for speed in self._command)
        self._simulator.move(distance_m, turn_rad)
        stamp = Time(nanoseconds=round(self._ticks * TICK_S * 1e9)).to_msg()
        self._clock_out.publish(Clock(clock=stamp))
        self._publish_odom(stamp, distance_m / TICK_S, turn_rad / TICK_S)
        if self._ticks % TICKS_A_FRAME == 0:
            self._publish_camera(stamp)
            x, y, yaw = pose = self._simulator.pose
            goal_m = self._to_goal.cost(pose) if self._to_goal else math.nan
            self._truth_out.publish(SimTruth(x=x, y=y, yaw=yaw, tour_done=self._tour_done, goal_m=goal_m))

    def _publish_odom(self, stamp: Any, forward_mps: float, turn_rps: float) -> None:
        message, (x, y, yaw) = Odometry(child_frame_id="base_link"), self._simulator.odometry.pose
        message.header.stamp, message.header.frame_id = stamp, "odom"
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x, pose.position.y, pose.orientation.z, pose.orientation.w = (
            x,
            y,
            math.sin(yaw / 2),
            math.cos(yaw / 2),
        )
        twist.linear.x, twist.angular.z = forward_mps, turn_rps
        self._odom_out.publish(message)

    def _publish_camera(self, stamp: Any) -> None:
        frame = self._simulator.frame()
        camera, size = frame.camera, {"width": frame.camera.width, "height": frame.camera.height}
        k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        p = np.column_stack([k, np.zeros(3)]).ravel()
        info = CameraInfo(**size, distortion_model="plumb_bob", d=[0.0] * 5, k=k.ravel(), r=np.eye(3).ravel(), p=p)
        image = Image(**size, encoding="rgb8", step=3 * camera.width, data=octets(frame.image.tobytes()))
        for message, publisher in ((info, self._info_out), (image, self._image_out)):
            message.header.stamp, message.header.frame_id = stamp, "camera_optical"
            publisher.publish(message)
