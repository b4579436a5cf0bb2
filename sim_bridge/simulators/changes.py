"""The same building on another day."""

from dataclasses import replace

import numpy as np

from rana_ros.core.geometry import Array, Pose2, compose, invert, length, transform
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.scene import Scene, Thing

SHARE_MOVED = 0.2
MOVED_M = (0.5, 2.5)


def changed(scene: Scene, rng: np.random.Generator) -> Scene:
    """Other lamps, of another brightness and colour, and a fifth of the standing furniture moved and turned."""
    standing = [thing for thing in scene.things if not thing.lift_m]
    floor = EmbeddedWorld(Renderer(scene), 0.1, 1.5).floor(scene.ground_m)
    taken, surfaces, things = floor.solid.copy(), list(scene.surfaces), list(scene.things)
    wanted = round(SHARE_MOVED * len(standing))
    for thing in (standing[i] for i in rng.permutation(len(standing))):
        pose = _free_spot(thing, floor, taken, rng) if wanted else None
        if pose is None:
            continue
        wanted -= 1
        taken.flat[floor.lattice.flat(_footprint(thing, pose))] = True
        shift = Pose2.of(compose(pose, invert(thing.pose)))
        for part in thing.surfaces:
            surfaces[part] = surfaces[part].moved(shift)
        for number, other in enumerate(things):
            if other.surfaces.start in thing.surfaces:
                things[number] = replace(other, pose=Pose2.of(compose(shift, other.pose)))
    warmth = rng.uniform(-0.12, 0.12)
    light = rng.uniform(0.6, 1.1) * np.array([1 + warmth, 1, 1 - warmth])
    return Scene(surfaces, things, int(rng.integers(2**31)), tuple(light.tolist()), scene.ground_m, scene.rooms)


def exposed(photo: Array, rng: np.random.Generator) -> Array:
    """As another camera would take it: 10 to 30% darker or brighter, with another contrast and white balance."""
    gain = 1 + rng.choice([-1, 1]) * rng.uniform(0.1, 0.3) + rng.uniform(-0.08, 0.08) * np.array([1, 0, -1])
    return np.asarray(np.clip(128 * gain * (photo / 128) ** rng.uniform(0.85, 1.15), 0, 255), np.uint8)


def _footprint(thing: Thing, pose: Pose2) -> Array:
    depth, width, _ = thing.size_m
    return transform(pose, np.mgrid[-depth / 2 : depth / 2 : 0.03, -width / 2 : width / 2 : 0.03].reshape(2, -1).T)


def _free_spot(thing: Thing, floor: Floor, taken: Array, rng: np.random.Generator) -> Pose2 | None:
    for _ in range(100):
        offset = rng.uniform(-MOVED_M[1], MOVED_M[1], 2)
        pose = Pose2.at(thing.pose[:2] + offset, rng.uniform(-np.pi, np.pi))
        reachable = MOVED_M[0] < length(offset) < MOVED_M[1] and floor.is_free(np.array(pose))
        if reachable and not floor.lattice.read(taken, _footprint(thing, pose)).any():
            return pose
    return None
