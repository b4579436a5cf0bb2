"""habitat-sim in a process of its own, which may run another Python: it needs nothing of rana_ros or ROS.

Requests and answers hold only built-in types, since NumPy's pickles differ between its versions. Everything is in
Habitat's frame.
"""

import math
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any

import habitat_sim
import magnum
import numpy as np
from habitat_sim.utils.common import quat_from_coeffs
from magnum import scenegraph

Point = list[float]
_NEAR_M, _FAR_M = 0.01, 1000.0
_CAMERAS, _FOLLOWER = 0, 1


def _floats(vector: Any) -> Point:
    return [float(value) for value in vector]


class Worker:
    def open(
        self, stage: str, gpu: int, sky: Point, body: dict[str, float], navmesh: str | None, sizes: tuple[float, float]
    ) -> bool:
        """False if no navigation mesh could be made. Nothing else may be called then: it would crash the process."""
        self._sky, (step_m, turn), config = sky, sizes, habitat_sim.SimulatorConfiguration()
        config.scene_id, config.gpu_device_id, config.allow_sliding = stage, gpu, False
        config.load_semantic_mesh = False
        amounts = {"move_forward": step_m, "turn_left": turn, "turn_right": turn}
        actions = {name: habitat_sim.ActionSpec(name, habitat_sim.ActuationSpec(one)) for name, one in amounts.items()}
        agents = [
            habitat_sim.AgentConfiguration(sensor_specifications=[self._spec("COLOR", 1, 1)]),
            habitat_sim.AgentConfiguration(sensor_specifications=[], action_space=actions),
        ]
        self._sim = habitat_sim.Simulator(habitat_sim.Configuration(config, agents))
        self._sim.get_agent(_CAMERAS).set_state(habitat_sim.AgentState())
        self._paths = self._sim.pathfinder
        if navmesh:
            self._paths.load_nav_mesh(navmesh)
        else:
            settings = habitat_sim.NavMeshSettings()
            for name, value in body.items():
                setattr(settings, name, value)
            if not self._sim.recompute_navmesh(self._paths, settings):
                return False
        if not (self._paths.is_loaded and self._paths.navigable_area):
            return False
        self._follower = self._sim.make_greedy_follower(_FOLLOWER, step_m)
        return True

    def _spec(self, kind: str, width: int, height: int) -> Any:
        spec = habitat_sim.CameraSensorSpec()
        spec.uuid, spec.sensor_type = f"{kind} {width} {height}", getattr(habitat_sim.SensorType, kind)
        spec.resolution, spec.near, spec.far = [height, width], _NEAR_M, _FAR_M
        spec.channels, spec.clear_color = 4 if kind == "COLOR" else 1, magnum.Color4(*self._sky, 1.0)
        return spec

    def render(self, kind: str, width: int, height: int, lens: Point, position: Point, rotation: Point) -> bytes:
        """RGBA bytes or float32 depth. `lens` is fx, fy, cx, cy; a sensor's own hfov knows only square pixels."""
        spec, (fx, fy, cx, cy) = self._spec(kind, width, height), lens
        if spec.uuid not in self._sim._sensors:
            self._sim.add_sensor(spec, _CAMERAS)
        sensor = self._sim._sensors[spec.uuid]
        eye = sensor._sensor_object
        eye.node.translation = magnum.Vector3(position)
        eye.node.rotation = magnum.Quaternion(rotation[:3], rotation[3])
        eye.render_camera.aspect_ratio_policy = scenegraph.AspectRatioPolicy.NOT_PRESERVED
        eye.render_camera.projection_matrix = magnum.Matrix4.perspective_projection(
            magnum.Vector2(-(cx + 0.5) / fx, (cy + 0.5 - height) / fy) * _NEAR_M,
            magnum.Vector2((width - cx - 0.5) / fx, (cy + 0.5) / fy) * _NEAR_M,
            _NEAR_M,
            _FAR_M,
        )
        sensor.draw_observation()
        return bytes(sensor.get_observation().tobytes())

    def islands(self) -> tuple[float, list[tuple[float, list[Point]]]]:
        """The height of the scene's top, and each island's radius and corners, three to a triangle."""
        paths, top = self._paths, self._sim.get_active_scene_graph().get_root_node().cumulative_bb.max[1]
        return top, [
            (paths.island_radius(number), [_floats(corner) for corner in paths.build_navmesh_vertices(number)])
            for number in range(paths.num_islands)
        ]

    def plan(self, cell_m: float, height: float, reach_m: float) -> tuple[Point, tuple[int, ...], bytes]:
        """The lowest corner, and which cells (z, x) from it have ground within `reach_m` of that height."""
        cells = np.asarray(self._paths.get_topdown_view(cell_m, height, reach_m), bool)
        return _floats(self._paths.get_bounds()[0]), cells.shape, cells.tobytes()

    def snap(self, point: Point) -> Point:
        return _floats(self._paths.snap_point(magnum.Vector3(point)))

    def rooms(self, points: list[Point]) -> Point:
        return [self._paths.distance_to_closest_obstacle(magnum.Vector3(point)) for point in points]

    def step(self, start: Point, end: Point) -> Point:
        return _floats(self._paths.try_step_no_sliding(magnum.Vector3(start), magnum.Vector3(end)))

    def _find(self, start: Point, goal: Point) -> Any:
        path = habitat_sim.ShortestPath()
        path.requested_start, path.requested_end = magnum.Vector3(start), magnum.Vector3(goal)
        return path if self._paths.find_path(path) else None

    def geodesics(self, goal: Point, starts: list[Point]) -> Point:
        return [path.geodesic_distance if path else math.inf for path in (self._find(one, goal) for one in starts)]

    def corners(self, start: Point, goal: Point) -> list[Point]:
        path = self._find(start, goal)
        return [_floats(point) for point in path.points] if path else [start]

    def follow(self, start: Point, rotation: Point, goal: Point) -> str | None:
        self._sim.get_agent(_FOLLOWER).set_state(habitat_sim.AgentState(np.array(start), quat_from_coeffs(rotation)))
        try:
            action: str | None = self._follower.next_action_along(np.array(goal, np.float32))
        except habitat_sim.errors.GreedyFollowerError:
            return None
        return action


def serve(connection: "Connection[Any, Any]") -> None:
    worker = Worker()
    connection.send(habitat_sim.__version__)
    while True:
        try:
            name, arguments = connection.recv()
        except (EOFError, ConnectionError):
            return
        try:
            connection.send((True, getattr(worker, name)(*arguments)))
        except Exception:
            connection.send((False, traceback.format_exc()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
