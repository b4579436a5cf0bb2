"""The `habitat_bridge` node: a differential-drive robot in a simulated scene, behind standard messages."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rana_interfaces.msg import SimTruth
from rana_interfaces.srv import SimEvent, SimPhoto
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from rana_ros.camera.images import to_jpeg
from rana_ros.core.geometry import Pose2, bearing, transform, travel
from rana_ros.core.settings import make_model
from rana_ros.nodes.base import BaseNode
from rana_ros.nodes.convert import photo_message
from sim_bridge.benchmark.episodes import episode_rng, random_episode
from sim_bridge.devices import FAULTS, BridgeSettings, Devices
from sim_bridge.simulators.buildings import scene_seed
from sim_bridge.simulators.expert import tour
from sim_bridge.simulators.person import WALK_MPS, Person
from sim_bridge.simulators.robots import ROBOTS, Odometry
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

LEAST_TICK_HZ = 20
COMMAND_TIMEOUT_S = 0.5
"""As on a real base, a command that is not repeated lapses."""
TOUR_MPS, TOUR_RPS = 0.65, 1.2
_PERSON_AHEAD_M, _PERSON_BESIDE_M = 1.3, 1.0


class Node(BaseNode):
    """While it is not active, simulated time stands still."""

    def __init__(self) -> None:
        super().__init__("habitat_bridge")
        self._settings = settings = make_model(BridgeSettings, self.values)
        self._simulator = Simulator(settings.scene, ROBOTS[settings.robot], settings.sim)
        self._rng, noise, self._luck = map(np.random.default_rng, np.random.SeedSequence(settings.seed).spawn(3))
        self._simulator.place(self._simulator.world.random_spot(self._rng), noise)
        self._ticks_a_frame = math.ceil(LEAST_TICK_HZ / settings.camera_hz)
        self._tick_s = 1 / (settings.camera_hz * self._ticks_a_frame)
        self._ticks, self._command, self._commanded_at = 0, (0.0, 0.0), 0
        self._tour: Iterator[tuple[float, float]] = iter(())
        self._tour_done, self._contacts = 1.0, {"scene": 0, "person": 0}
        self._goal: Spot | None = None
        self._clock_out = self.create_publisher(Clock, "/clock", 1)
        self._truth_out = self.create_publisher(SimTruth, "sim/truth", 1)
        self._devices = Devices(self, self._simulator, settings, self._luck)
        self.create_subscription(TwistStamped if settings.stamped else Twist, "cmd_vel", self._on_command, 1)
        self.create_service(Trigger, "sim/tour", self._on_tour)
        self.create_service(SimPhoto, "sim/photo", self._on_photo)
        self.serve(SimEvent, "sim/event", self._on_event)
        self.create_timer(self._tick_s / settings.speed, self._tick)

    def _on_command(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        if math.isfinite(twist.linear.x + twist.angular.z) and "link_off" not in self._devices.faults:
            self._command, self._commanded_at = (twist.linear.x, twist.angular.z), self._ticks

    def _on_tour(self, request: Any, response: Any) -> Any:
        self._tour, self._tour_done, response.success = self._tour_moves(), 0.0, True
        return response

    def _tour_moves(self) -> Iterator[tuple[float, float]]:
        for action, done in tour(self._simulator):
            self._tour_done = done
            distance_m, _, turn_rad = action.value
            ticks = math.ceil((distance_m / TOUR_MPS + abs(turn_rad) / TOUR_RPS) / self._tick_s)
            yield from [(distance_m / ticks, turn_rad / ticks)] * ticks
        self._tour_done = 1.0

    def _on_photo(self, request: Any, response: Any) -> Any:
        simulator = self._simulator
        if request.episode < 0:
            episode = random_episode(simulator.world, self._rng, start=simulator.spot)
        else:
            rng = episode_rng(scene_seed(self._settings.scene), self._settings.seed, request.episode)
            episode = random_episode(simulator.world, rng)
            simulator.place(episode.start, rng)
        self._goal = episode.goal
        response.photo = photo_message(to_jpeg(simulator.photo(episode.goal)))
        response.distance_m = simulator.distance_to(episode.goal)
        return response

    def _on_event(self, request: Any) -> dict[str, Any]:
        simulator = self._simulator
        if request.name in FAULTS:
            (self._devices.faults.add if request.value else self._devices.faults.discard)(request.name)
        elif request.name == "odom_reset":
            simulator.odometry = Odometry(self._luck)
        elif request.name in ("person_stands", "person_crosses"):
            simulator.person = self._person(request.value, crossing=request.name == "person_crosses")
        else:
            raise ValueError(f"an event is one of {', '.join(FAULTS)}, odom_reset, person_stands and person_crosses")
        return {}

    def _person(self, stay_s: float, crossing: bool) -> Person:
        """A little way along the shortest path to the last photo, or with none, straight ahead."""
        pose = self._simulator.pose
        spot = Pose2.at(transform(pose, (_PERSON_AHEAD_M, 0)), pose.yaw)
        if self._goal:
            path = self._simulator.world.path(self._simulator.spot, self._goal, 0.15)[:, :2]
            point = path[travel(path) < _PERSON_AHEAD_M][-1]
            spot = Pose2.at(point, float(bearing(point - pose[:2])))
        velocity = transform((0, 0, spot.yaw), (0, -WALK_MPS * crossing))
        return Person(transform(spot, (0, _PERSON_BESIDE_M * crossing)), velocity, stay_s)

    def _tick(self) -> None:
        if not self.active:
            return
        simulator, tick_s, self._ticks = self._simulator, self._tick_s, self._ticks + 1
        if person := simulator.person:
            person.walk(tick_s, simulator.pose, simulator.robot.radius_m)
            simulator.person = person if person.left_s > 0 else None
        fresh = (self._ticks - self._commanded_at) * tick_s <= COMMAND_TIMEOUT_S
        toured, touched = next(self._tour, None), simulator.touching
        distance_m, turn_rad = toured or (speed * tick_s * fresh for speed in self._command)
        simulator.move(distance_m, turn_rad, 1.0 if toured else 1 - self._settings.slip * self._luck.uniform(0, 2))
        if simulator.touching and not touched:
            self._contacts[simulator.touching] += 1
        stamp = Time(nanoseconds=round(self._ticks * tick_s * 1e9)).to_msg()
        frame_due = not self._ticks % self._ticks_a_frame
        self._clock_out.publish(Clock(clock=stamp))
        self._devices.publish(stamp, distance_m / tick_s, turn_rad / tick_s, frame_due)
        if frame_due:
            self._publish_truth()

    def _publish_truth(self) -> None:
        x, y, yaw = self._simulator.pose
        goal_m = self._simulator.distance_to(self._goal) if self._goal else math.nan
        contacts = {"contacts": sum(self._contacts.values()), "person_contacts": self._contacts["person"]}
        self._truth_out.publish(SimTruth(x=x, y=y, yaw=yaw, tour_done=self._tour_done, goal_m=goal_m, **contacts))
