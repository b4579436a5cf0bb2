"""The report: one HTML page that needs no other file."""

import base64
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.core.values import Mission, Place
from rana_ros.language.navrag.tree import Level, Node, Trees
from rana_ros.report.plan import Plan
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.library import Library

MOST_MISSIONS = 50
MOST_PARTS = 12
PICTURES = 24
PICTURES_OF_A_PART = 6
PICTURES_OF_A_ZONE, MOST_ZONES = 4, 40


@dataclass(frozen=True)
class Picture:
    uri: str
    caption: str


def render(library: Library) -> str:
    atlas, missions = Atlas(library), library.store.missions()
    layout = atlas.layout
    count = int(layout.components.max()) + 1
    shown = {layout.find(place)[0] for mission in missions[-MOST_MISSIONS:] for place in mission.track[:1]}
    plans = {
        part: Plan(layout, atlas.ground(part), part) for part in {*range(min(count, MOST_PARTS)), *shown} - {UNPLACED}
    }

    def pictures(rows: Any, most: int) -> list[Picture]:
        chosen = (library.views[rows[i]] for i in np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int))
        return [_picture(library, view.id, (view.source or view.id[:8]).rpartition("/")[2]) for view in chosen]

    tree = Trees(library.store.folder).load()
    zones = [_zone(library, zone, number) for number, zone in enumerate(tree.scene.children if tree else ())]
    environment = Environment(loader=PackageLoader("rana_ros.report", ""), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("page.html").render(
        name=library.store.folder.resolve().name,
        layout=layout,
        trails=len({view.trail for view in layout.views}),
        unplaced=int((layout.components == UNPLACED).sum()),
        part_count=count,
        plans=plans,
        parts=[(plans[part], pictures(plans[part].rows, PICTURES_OF_A_PART)) for part in range(min(count, MOST_PARTS))],
        pictures=pictures(range(len(layout.views)), PICTURES),
        places=[_picture(library, view, name) for name, view in library.store.places().items()],
        tree=tree,
        zones=zones,
        mission_count=len(missions),
        missions=[_mission(library, plans, atlas, mission) for mission in missions[::-1][:MOST_MISSIONS]],
    )


def _picture(library: Library, key: str, caption: str, side_px: int = 200) -> Picture:
    jpeg = to_jpeg(decode_photo(library.store.image(key), key).image, side_px, quality=80)
    return Picture("data:image/jpeg;base64," + base64.b64encode(jpeg).decode(), caption)


def _zone(library: Library, zone: Node, number: int) -> dict[str, Any]:
    views = [view for view in zone.at(Level.VIEW) if view.id in library.rows]
    fullest = sorted(views, key=lambda view: -len(view.children))[: PICTURES_OF_A_ZONE * (number < MOST_ZONES)]
    return {
        "node": zone,
        "colour": f"hsl({number * 137.5 % 360:.0f} 70% 42%)",
        "places": [Place(viewpoint.children[0].id) for viewpoint in zone.children],
        "pictures": [_picture(library, view.id, ", ".join(one.kind for one in view.children)) for view in fullest],
    }


def _mission(library: Library, plans: dict[int, Plan], atlas: Atlas, mission: Mission) -> dict[str, Any]:
    context = []
    for number, waypoint in enumerate((one for one in mission.context if one.view in library.rows), 1):
        caption = str(number)
        if waypoint.distance_m is not None and waypoint.bearing_rad is not None:
            side = "left" if waypoint.bearing_rad > 0 else "right"
            caption += f": {waypoint.distance_m:.1f} m, {abs(np.degrees(waypoint.bearing_rad)):.0f}° {side}"
        context.append(_picture(library, waypoint.view, caption))
    return {
        "facts": mission,
        "when": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(mission.time_s)),
        "photo": _picture(library, mission.id, "The goal", 320),
        "context": context,
        "plan": plans.get(atlas.layout.find(mission.track[0])[0]) if mission.track else None,
    }
