"""A Matterport scan as a store: six views from each viewpoint, whose poses are given and need no links."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from rana_ros.camera.images import to_jpeg
from rana_ros.core.bundle import sha256
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import View
from rana_ros.language.navrag.graph import DIRECTIONS
from rana_ros.language.navrag.matterport import SUFFIX, Entry, read_connectivity, read_skybox, view_in
from rana_ros.language.navrag.survey import Survey, find_walls
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.gallery import Progress
from rana_ros.retrieval.layout import build_layout
from rana_ros.retrieval.library import Library
from rana_ros.store.store import Store

SIDE_PX = 480
_NOTE, _FLOORS_APART_M = "scan", 1.0


def _views(scan: str, entry: Entry) -> list[View]:
    """Clockwise from +y, as in the paper. Each is a trail of its own, since nobody drove between them."""
    camera, views = Camera.from_hfov(SIDE_PX, SIDE_PX, 90, float(np.clip(entry.height, 0.2, 2.5))), []
    for direction in range(DIRECTIONS):
        key, yaw = sha256(f"{scan} {entry.image_id} {direction}".encode())[:32], np.pi / 2 - direction * np.pi / 3
        odom = Pose2.at(entry.matrix[:2, 3], yaw)
        views.append(View(key, "scan", key, 0, 0.0, camera, odom, f"{entry.image_id}_{direction}"))
    return views


def import_scan(folder: Path, connectivity: Path, scans: Path, progress: Progress) -> None:
    """It resumes. The store keeps the graph, so that later commands need only the store."""
    graph, entries = read_connectivity(connectivity)
    read_skybox(scans, graph.name, entries[0].image_id)
    store = Store(folder, create=True)
    if store.note(_NOTE) != graph.name and (store.note(_NOTE) or store.count()):
        raise RanaError(f"{folder} holds other views: give each scan a new store")
    store.set_note(_NOTE, graph.name)
    for done, entry in enumerate(entries, 1):
        if store.unknown([view.id for view in _views(graph.name, entry)]):
            skybox, views = read_skybox(scans, graph.name, entry.image_id), _views(graph.name, entry)
            store.add_views(
                (view, to_jpeg(view_in(skybox, entry, view.camera, view.odom[2]))) for view in views if view.odom
            )
        progress(done, len(entries))
    (folder / f"{graph.name}{SUFFIX}").write_bytes(connectivity.read_bytes())


def scan_file(store: Store) -> Path | None:
    return store.folder / f"{scan}{SUFFIX}" if (scan := store.note(_NOTE)) else None


def survey_scan(library: Library, connectivity: Path) -> Survey:
    """Each floor is a component."""
    graph, entries = read_connectivity(connectivity)
    rows = [[library.row(view.id) for view in _views(graph.name, entry)] for entry in entries]
    floors_m = graph.positions[:, 2:] - [[entry.height] for entry in entries]
    floors = fclusterdata(floors_m, _FLOORS_APART_M, "distance", method="average") - 1 if len(rows) > 1 else [0]
    atlas, components = Atlas(library), np.zeros(len(library.views), int)
    components[rows] = np.array(floors)[:, None]
    unlinked = build_layout(library.views[:], np.zeros((0, 8)), library.gists.vectors)
    atlas.layout = replace(unlinked, components=components)
    return Survey(library, atlas, graph, rows, find_walls(library, atlas.layout)[1])
