"""Writing a scene as a GLB file that Habitat draws as the embedded simulator does."""

import json
import os
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from platformdirs import user_cache_path

from rana_ros.core.bundle import sha256
from rana_ros.core.geometry import Array
from sim_bridge.simulators.frames import to_y_up
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.scene import Scene, Surface

STAGE_CONFIG = ".stage_config.json"
_LONGEST_EDGE_M = 0.6
"""Light is kept at the corners of triangles, so walls are cut up."""


def _write_stage_config(mesh: Path) -> None:
    """Without one, Habitat takes Z for up."""
    config = {"render_asset": mesh.name, "up": [0, 1, 0], "front": [0, 0, -1], "force_flat_shading": True}
    mesh.with_suffix(STAGE_CONFIG).write_text(json.dumps(config))


def cached_glb(scene: Scene) -> Path:
    looks = [part.tobytes() for one in scene.surfaces for part in (one.colour, one.texture) if part is not None]
    key = sha256(
        b"".join([scene.triangles().tobytes(), *looks, repr((scene.seed, scene.light, scene.ground_m)).encode()])
    )[:16]
    path = user_cache_path("rana_ros") / "scenes" / f"{key}.glb"
    if not path.exists():
        write_glb(scene, path)
    return path


def write_glb(scene: Scene, path: Path) -> None:
    """With the lamps' light in its vertex colours, and a stage configuration beside it."""
    renderer, meshes, images = Renderer(scene), [], dict[int, Image.Image]()
    for surface in scene.surfaces:
        if surface.texture is not None and id(surface.texture) not in images:
            images[id(surface.texture)] = Image.fromarray(surface.texture)
        meshes.append(_mesh(surface, images.get(id(surface.texture)), renderer, scene))
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_stage_config(path)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(trimesh.Scene(meshes).export(file_type="glb"))
    draft.replace(path)


def _mesh(surface: Surface, image: Image.Image | None, renderer: Renderer, scene: Scene) -> trimesh.Trimesh:
    count, one_colour = len(surface.triangles), surface.colour.ndim == 1
    uv = np.zeros((count, 3, 2)) if surface.uv is None else surface.uv
    tints = np.broadcast_to(1.0 if one_colour else surface.colour[:, None], (count, 3, 3))
    corners = _cut_up(np.dstack([surface.triangles, uv, tints]))
    corners = np.concatenate([corners, corners[:, ::-1]])  # Habitat draws only one side of a triangle.
    normals = trimesh.util.unitize(trimesh.triangles.cross(corners[..., :3]))
    corners = corners.reshape(-1, 8)
    light = renderer.light(corners[:, :3], np.repeat(normals, 3, axis=0)) * scene.light * corners[:, 5:]
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=image,
        baseColorFactor=[*(np.clip(surface.colour, 0, 1) if one_colour else np.ones(3)), 1.0],
        metallicFactor=0.0,
    )
    visual = trimesh.visual.TextureVisuals(None if image is None else corners[:, 3:5], material)
    visual.vertex_attributes["color"] = trimesh.visual.color.to_rgba(np.clip(light, 0, 1).astype(float))
    vertices = to_y_up(corners[:, :3] + [0, 0, scene.ground_m])
    return trimesh.Trimesh(vertices, np.arange(len(corners)).reshape(-1, 3), visual=visual, process=False)


def _cut_up(corners: Array) -> Array:
    """Halve each long edge. `corners` (N, 3, C) start with the position."""
    done = []
    while len(corners):
        edges = np.linalg.norm(corners[..., :3] - np.roll(corners[..., :3], -1, axis=1), axis=2)
        long = edges.max(1) > _LONGEST_EDGE_M
        done.append(corners[~long])
        order = (edges[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[long], order[..., None], axis=1).transpose(1, 0, 2)
        corners = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    return np.concatenate(done)
