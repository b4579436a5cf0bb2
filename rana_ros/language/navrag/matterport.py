"""Matterport3D's connectivity files and skyboxes, as its simulator and DUET read them."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter
from scipy.spatial.transform import Rotation

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_json
from rana_ros.core.geometry import Array, transform
from rana_ros.language.navrag.graph import Graph

SUFFIX = "_connectivity.json"
FACES = ((math.pi, -90), (math.pi, 0), (math.pi / 2, 0), (0, 0), (-math.pi / 2, 0), (math.pi, 90))
"""Each skybox face's yaw from the pose's optical axis, and its pitch in degrees."""
_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], float)
"""The pose of a level camera that faces +x."""


class Entry(BaseModel):
    image_id: Annotated[str, Field(pattern=r"^[\w-]+$")]
    pose: Annotated[list[FiniteFloat], Field(min_length=16, max_length=16)]
    included: bool
    unobstructed: list[bool]
    height: FiniteFloat = 1.5

    @property
    def matrix(self) -> Array:
        return np.reshape(self.pose, (4, 4))


def read_connectivity(path: Path) -> tuple[Graph, list[Entry]]:
    """Only the viewpoints that are included."""
    entries = read_json(path, TypeAdapter(list[Entry]))
    kept = [number for number, one in enumerate(entries) if one.included]
    if not kept or any(len(one.unobstructed) != len(entries) for one in entries):
        raise RanaError(f"{path} needs a viewpoint that is included, and an `unobstructed` value for every pair")
    edges = np.argwhere(np.array([one.unobstructed for one in entries])[kept][:, kept])
    entries = [entries[i] for i in kept]
    positions = np.array([one.matrix[:3, 3] for one in entries])
    return Graph(path.name.removesuffix(SUFFIX), [one.image_id for one in entries], positions, edges), entries


def write_connectivity(folder: Path, graph: Graph, heights_m: Sequence[float]) -> None:
    """Each pose faces +x. The scan is added to the folder's list."""
    entries, joined = [], graph.lengths_m.toarray() > 0
    for key, position, height_m, row in zip(graph.ids, graph.positions, heights_m, joined.tolist(), strict=True):
        pose = [*np.column_stack([_OPTICAL, position]).ravel().tolist(), 0, 0, 0, 1]
        entries.append(Entry(image_id=key, pose=pose, included=True, unobstructed=row, height=height_m).model_dump())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{graph.name}{SUFFIX}").write_text(
        json.dumps([one | {"visible": one["unobstructed"]} for one in entries])
    )
    scans = sorted(path.name.removesuffix(SUFFIX) for path in folder.glob(f"*{SUFFIX}"))
    (folder / "scans.txt").write_text("".join(f"{scan}\n" for scan in scans))


def skybox_path(scans: Path, scan: str, viewpoint: str, face: int | None = None) -> Path:
    """Of one face, as the data set has it, or of all six in a row, as its simulator makes them."""
    name = f"{viewpoint}_skybox_small.jpg" if face is None else f"{viewpoint}_skybox{face}_sami.jpg"
    return scans / scan / "matterport_skybox_images" / name


def read_skybox(scans: Path, scan: str, viewpoint: str) -> Array:
    """RGB (side, 6 · side, 3)."""
    strip = skybox_path(scans, scan, viewpoint)
    paths = [strip] if strip.exists() else [skybox_path(scans, scan, viewpoint, face) for face in range(len(FACES))]
    images = [image for path in paths if path.is_file() and (image := cv2.imread(str(path))) is not None]
    if not images or [one.shape for one in images] != [(len(images[0]), 6 * len(images[0]) // len(paths), 3)] * len(
        paths
    ):
        raise RanaError(f"cannot read the skybox {strip}, nor its six square faces, such as {paths[0].name}")
    return np.asarray(cv2.cvtColor(cv2.hconcat(images), cv2.COLOR_BGR2RGB))


def view_in(skybox: Array, entry: Entry, camera: Camera, yaw: float) -> Array:
    """What a level camera sees that faces `yaw` in the scan's frame."""
    side, turn = len(skybox), Rotation.from_matrix(entry.matrix[:3, :3] @ _OPTICAL.T).as_matrix()
    rays = transform((0, 0, yaw), camera.rays()) @ turn
    lenses = [
        (heading, Camera.from_hfov(side, side, 90, 0, pitch_deg).projection[:, :3]) for heading, pitch_deg in FACES
    ]
    images = np.stack([transform((0, 0, -heading), rays) @ lens.T for heading, lens in lenses])
    faces = images[..., 2].argmax(0)
    nearest = images[faces, np.arange(len(rays))]
    pixels = np.clip(nearest[:, :2] / nearest[:, 2:], 0, side - 1) + np.outer(faces, [side, 0])
    mapping = pixels.reshape(camera.height, camera.width, 2).astype(np.float32)
    return np.asarray(cv2.remap(skybox, mapping[..., 0], mapping[..., 1], cv2.INTER_LINEAR))
