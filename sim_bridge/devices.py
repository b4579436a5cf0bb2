"""The simulated robot's camera, odometry and lidar as topics, with the faults that real ones have."""

import math
from collections import deque
from typing import Any

import cv2
import numpy as np
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from std_msgs.msg import Bool

from rana_ros.camera.images import to_jpeg
from rana_ros.camera.messages import seconds
from rana_ros.core.geometry import Array
from rana_ros.core.settings import Section
from rana_ros.nodes.convert import octets, photo_message, set_pose
from sim_bridge.names import RobotName, SimName
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

FAULTS = ("camera_off", "camera_frozen", "camera_garbled", "odom_off", "lidar_off", "link_off")
_LIDAR_BEAMS, _LIDAR_M = 240, 3.0


class BridgeSettings(Section):
    scene: str = Field(default="house:10000", description="A mesh file, house:SEED or office:SEED")
    robot: RobotName = Field(default="paper", description="The body and camera")
    sim: SimName = Field(default="embedded", description="The simulator")
    seed: int = Field(default=0, ge=0, description="For the start, the photos and the noise")
    speed: float = Field(default=1.0, gt=0, le=20, description="Simulated seconds in a real one")
    camera_hz: float = Field(default=10.0, ge=1, le=60, description="Frames a second")
    camera_px: int | None = Field(default=None, ge=32, le=4096, description="The width to which frames are scaled")
    camera_delay_s: float = Field(default=0.0, ge=0, le=30, description="From a frame's stamp to its publication")
    camera_drop: float = Field(default=0.0, ge=0, le=1, description="The share of frames that are lost")
    compressed: bool = Field(default=False, description="Publish JPEG frames only")
    reliable: bool = Field(default=False, description="The camera's QoS, in place of best effort")
    stamped: bool = Field(default=False, description="Take `TwistStamped` on `cmd_vel`")
    slip: float = Field(default=0.0, ge=0, le=0.4, description="The mean share of the wheels' motion that is lost")
    lidar: bool = Field(default=False, description="Publish `scan`")
    bumper: bool = Field(default=False, description="Publish `bumper`")


class Devices:
    def __init__(self, node: Any, simulator: Simulator, settings: BridgeSettings, rng: np.random.Generator) -> None:
        self._simulator, self._settings, self._rng = simulator, settings, rng
        self.faults: set[str] = set()
        self._delayed: deque[tuple[Any, Array]] = deque()
        self._image: Array | None = None
        self._still_at: Spot | None = None
        qos = 5 if settings.reliable else qos_profile_sensor_data
        self._odom_out = node.create_publisher(Odometry, "odom", 10)
        self._info_out = node.create_publisher(CameraInfo, "camera/camera_info", qos)
        self._image_out = (
            node.create_publisher(CompressedImage, "camera/image_raw/compressed", qos)
            if settings.compressed
            else node.create_publisher(Image, "camera/image_raw", qos)
        )
        self._scan_out: Any = settings.lidar and node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        self._bumper_out = settings.bumper and node.create_publisher(Bool, "bumper", 10)
        camera = simulator.robot.camera
        width = settings.camera_px or camera.width
        self._camera = camera.resized(width, round(camera.height * width / camera.width))

    def publish(self, stamp: Any, forward_mps: float, turn_rps: float, frame_due: bool) -> None:
        if "link_off" in self.faults:
            return
        if "odom_off" not in self.faults:
            self._publish_odom(stamp, forward_mps, turn_rps)
        if self._bumper_out:
            self._bumper_out.publish(Bool(data=bool(self._simulator.touching)))
        if frame_due and self._scan_out and "lidar_off" not in self.faults:
            self._publish_scan(stamp)
        if frame_due and self._rng.random() >= self._settings.camera_drop:
            self._delayed.append((stamp, self._picture()))
        while self._delayed and seconds(stamp) - seconds(self._delayed[0][0]) > self._settings.camera_delay_s - 1e-6:
            frame = self._delayed.popleft()
            if "camera_off" not in self.faults:
                self._publish_camera(*frame)

    def _picture(self) -> Array:
        """It is drawn again only when the robot or a person may have moved."""
        simulator = self._simulator
        changed = simulator.person or simulator.spot != self._still_at
        if self._image is None or (changed and "camera_frozen" not in self.faults):
            self._image, self._still_at = simulator.frame().image, None if simulator.person else simulator.spot
        return self._image

    def _publish_odom(self, stamp: Any, forward_mps: float, turn_rps: float) -> None:
        message = Odometry(child_frame_id="base_link")
        message.header.stamp, message.header.frame_id = stamp, "odom"
        set_pose(message.pose.pose, self._simulator.odometry.pose)
        message.twist.twist.linear.x, message.twist.twist.angular.z = forward_mps, turn_rps
        self._odom_out.publish(message)

    def _publish_scan(self, stamp: Any) -> None:
        bearings, step = np.linspace(-math.pi, math.pi, _LIDAR_BEAMS, endpoint=False, retstep=True)
        message = LaserScan(angle_min=-math.pi, angle_max=float(bearings[-1]), angle_increment=float(step))
        message.header.stamp, message.header.frame_id = stamp, "base_link"
        message.range_max, message.ranges = _LIDAR_M, self._simulator.scan(bearings, _LIDAR_M).tolist()
        self._scan_out.publish(message)

    def _publish_camera(self, stamp: Any, pixels: Array) -> None:
        camera = self._camera
        size = {"width": camera.width, "height": camera.height}
        pixels = cv2.resize(pixels, (camera.width, camera.height))
        k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        p = np.column_stack([k, np.zeros(3)]).ravel()
        info = CameraInfo(**size, distortion_model="plumb_bob", d=[0.0] * 5, k=k.ravel(), r=np.eye(3).ravel(), p=p)
        data = to_jpeg(pixels) if self._settings.compressed else pixels.tobytes()
        data = data[: len(data) // 2] if "camera_garbled" in self.faults else data
        image = (
            photo_message(data)
            if self._settings.compressed
            else Image(**size, encoding="rgb8", step=3 * camera.width, data=octets(data))
        )
        for message, publisher in ((info, self._info_out), (image, self._image_out)):
            message.header.stamp, message.header.frame_id = stamp, "camera_optical"
            publisher.publish(message)
