"""The furniture pack. `assets/furniture.json` names each model's creator and licence."""

import io
import json
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import trimesh

from rana_ros.core.geometry import Array, Pose2
from sim_bridge.simulators.scene import Surface, to_surface


@dataclass(frozen=True)
class Model:
    """Stands on the origin and faces +X. `size` is its depth, width and height."""

    key: str
    category: str
    surfaces: list[Surface]
    size: Array


@cache
def catalogue() -> dict[str, list[Model]]:
    assets = files("sim_bridge.simulators") / "assets"
    glb = zipfile.ZipFile(io.BytesIO((assets / "furniture.zip").read_bytes())).read("furniture.glb")
    parts = defaultdict(list)
    for name, mesh in trimesh.load_scene(io.BytesIO(glb), "glb").geometry.items():
        parts[name.split("/")[0]].append(to_surface(mesh).moved(Pose2(yaw=np.pi / 2)))
    models = defaultdict(list)
    for row in json.loads((assets / "furniture.json").read_bytes()):
        surfaces = parts[row["key"]]
        size = np.ptp(np.concatenate([surface.triangles for surface in surfaces]).reshape(-1, 3), axis=0)
        models[row["category"]].append(Model(row["key"], row["category"], surfaces, size))
    return dict(models)
