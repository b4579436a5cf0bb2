"""Scenes by name: a mesh file, or a generated `house:SEED` or `office:SEED`.

Seeds below 9,000 are for training, those below 10,000 for validation, and the rest for testing only.
"""

import re
from pathlib import Path

import numpy as np

from rana_ros.core.errors import RanaError
from sim_bridge.simulators import textures
from sim_bridge.simulators.furniture import catalogue
from sim_bridge.simulators.plans import house_plan, office_plan
from sim_bridge.simulators.rooms import RoomBuilder, Style
from sim_bridge.simulators.scene import Scene, load_mesh


def scene_names(scenes: list[str]) -> list[str]:
    """A range of seeds stands for each scene in it, and a folder for each GLB file in it."""
    names = []
    for scene in scenes:
        if generated := re.fullmatch(r"(house|office):(\d+)(?:-(\d+))?", scene):
            seeds = range(int(generated[2]), int(generated[3] or generated[2]) + 1)
            if not 1 <= len(seeds) <= 1000:
                raise RanaError(f"{scene} must name from 1 to 1,000 seeds, the lowest first")
            names += [f"{generated[1]}:{seed}" for seed in seeds]
        elif Path(scene).is_file():
            names.append(scene)
        elif meshes := sorted(Path(scene).glob("*.glb")):
            names += map(str, meshes)
        else:
            raise RanaError(
                f"{scene} does not exist: a scene is a mesh file, a folder of GLB files, house:SEED or office:SEED"
            )
    return names


def is_generated(name: str) -> bool:
    return bool(re.fullmatch(r"(house|office):\d+", name))


def scene_seed(name: str) -> int:
    return int(name.partition(":")[2]) if is_generated(name) else 0


def load_scene(name: str) -> Scene:
    return generate(name.partition(":")[0], scene_seed(name)) if is_generated(name) else load_mesh(Path(name))


def generate(kind: str, seed: int) -> Scene:
    office = kind == "office"
    rng = np.random.default_rng([seed, office])
    plan = office_plan(rng) if office else house_plan(rng)
    paint = textures.colour(rng, 0.12, 0.78)
    ceiling = textures.tiles(rng) if office else textures.plaster(rng, np.full(3, 0.92))
    variety = 2 if office else 5
    style = Style(
        height_m=rng.uniform(2.4, 3.0),
        paint=paint,
        trim=textures.timber(rng) if rng.random() < 0.5 else textures.colour(rng, 0.1, 0.6),
        flooring=textures.flooring(rng),
        ceiling=ceiling if rng.random() < 0.85 else None,
        models={name: [m[i] for i in rng.integers(len(m), size=variety)] for name, m in catalogue().items()},
    )
    scene = Scene(seed=seed, rooms=plan.rooms)
    twins: dict[str, int] = {}
    for room in plan.rooms:
        # A room may repeat the last of its kind: same walls, floor, furniture and pictures, as far as they fit.
        if room.kind not in twins or rng.random() > (0.4 if office else 0.3):
            twins[room.kind] = int(rng.integers(2**31))
        RoomBuilder(scene, room, style, twins[room.kind]).build(plan.openings)
    return scene
