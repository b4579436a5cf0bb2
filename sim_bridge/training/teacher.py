"""The shortest path's next motion, by the true map. It labels steps, and the agent never sees it."""

import numpy as np

from rana_ros.core.geometry import Array, Pose2, bearing, compose, invert, transform, travel, wrap
from rana_ros.core.values import STEP_M, TURN_RAD, Action
from rana_ros.navigation.follower import turn_towards
from rana_ros.navigation.obstacles import TURNS_RAD, blocked_headings
from sim_bridge.simulators.floor import Floor

ROUTE_MARGIN_M = 0.35
"""Decides which way round an obstacle the path goes, as it does for the navigator's routes."""
_MARGIN_M = 0.17
_SIGHT_M = 3.0


def advise(floor: Floor, pose: Pose2, path: Array, blockages: Array) -> Action:
    """Head for the farthest point of `path` that a straight line reaches with room to spare, turning seldom.

    `path` (N, 2) starts at the robot. `blockages` are in the robot's frame, and are avoided whether true or not.
    """
    along_m = travel(path)
    ahead = path[along_m < _SIGHT_M]
    needed_m = np.minimum.accumulate(np.minimum(floor.room_m(ahead) - 0.02, _MARGIN_M))
    in_sight = floor.room_m(np.linspace(pose[:2], ahead, 40)).min(0) >= np.maximum(needed_m, 0.01)
    target = ahead[np.flatnonzero(in_sight | (along_m[: len(ahead)] < 0.35))[-1]]
    headings = compose(pose, np.outer(TURNS_RAD, [0, 0, 1]))
    room_m = floor.room_m(transform(headings[:, None], np.linspace((0, 0), (STEP_M, 0), 11)))
    misfit = np.abs(wrap(TURNS_RAD - bearing(transform(invert(pose), target)))) + 0.01 * np.abs(TURNS_RAD)
    misfit += 1.2 * TURN_RAD * (TURNS_RAD != 0) + 5 * np.maximum(0.12 - room_m[:, -1], 0)
    misfit += 10 * (room_m.min(1) <= 0) + 5 * blocked_headings(blockages, floor.radius_m)
    heading = TURNS_RAD[misfit.argmin()]
    return turn_towards(heading) if heading else Action.FORWARD
