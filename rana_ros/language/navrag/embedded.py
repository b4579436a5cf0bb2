"""The language model that needs no server: detected things, captions, and sentence embeddings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.household import household
from rana_ros.language.finder import Finder
from rana_ros.language.indexes import captions
from rana_ros.language.navrag import phrasing
from rana_ros.language.navrag.choosing import Chooser
from rana_ros.language.navrag.model import Choice, Profile, Request
from rana_ros.language.navrag.survey import Survey
from rana_ros.language.navrag.tree import Level, Node, Tree
from rana_ros.retrieval.gallery import Progress

_OPEN, _MEANING = 0.58, 0.15
"""The openness from which a viewpoint joins a zone, and the most that looking like the same kind of room takes off."""
_HOLDS = 0.3
"""What a typical thing adds to its kind of room's share of the views."""
_RARE = 0.03
"""SigLIP favours some kinds of room, so each share is divided by this plus its mean over the scene."""


class Embedded:
    workers = 1

    def __init__(self, finder: Finder) -> None:
        self._finder, self._models, self._rooms = finder, finder.models, list(household().rooms)
        self.counts = Counter[str]()
        self._looks: dict[str, Array] = {}

    @cached_property
    def key(self) -> str:
        return f"embedded {self._models.checksum}"

    @cached_property
    def chooser(self) -> Chooser:
        return Chooser(self._models.sentences)

    def describe_views(self, survey: Survey, progress: Progress) -> dict[int, Node]:
        """Captions are slow, so a viewpoint has one at most: of the view that holds most of its things."""
        library, instances = survey.library, defaultdict[int | None, list[Node]](list)
        self._finder.detections.complete(progress)
        contents = self._finder.detections.present()
        for label in sorted(
            {one.label for found in contents.values() for one in found.detections} & {*household().things}
        ):
            for thing in self._finder.things(survey.atlas, label):
                seen = [one for view in thing.views[:3] for one in contents[library.rows[view]].detections]
                colour = Counter(one.colour for one in seen if one.label == label).most_common(1)[0][0]
                uses, place = household().things[label].uses, survey.view_of(thing)
                node = Node(
                    Level.INSTANCE, f"{label}_{len(instances[place])}", label, f"{colour} {label}", uses, (), thing
                )
                instances[place].append(node)
        fullest = [max(rows, key=lambda row: len(instances[row])) for rows in survey.rows]
        ids = [library.ids[row] for row in fullest if instances[row] and self._models.has_captioner]
        captioned, views = captions(library, self._models.settings, ids, progress) if ids else {}, {}
        rows = [row for rows in survey.rows for row in rows]
        looks = np.array([[contents[row].rooms.get(room, 0) for room in self._rooms] for row in rows]) + 1e-6
        for row, look in zip(rows, looks / (looks.mean(0) + _RARE), strict=True):
            key, things = library.ids[row], tuple(instances[row])
            self._looks[key] = look
            views[row] = self._described(Node(Level.VIEW, key, children=things), captioned.get(key, ""))
        return views

    def _shares(self, node: Node) -> Array:
        """Of each kind of room: by the look of its views, and by its things."""
        kinds = {one.kind for one in node.at(Level.INSTANCE)}
        typical = [len(kinds.intersection(household().rooms[room].holds)) for room in self._rooms]
        looks = np.sum([self._looks[view.id] for view in node.at(Level.VIEW)], axis=0)
        shares = looks / looks.sum() + _HOLDS * np.array(typical)
        return np.asarray(shares / shares.sum())

    def _described(self, node: Node, more: str = "") -> Node:
        kind, things = self._rooms[self._shares(node).argmax()], [one.summary for one in node.at(Level.INSTANCE)]
        summary = f"{kind.capitalize()}{' with: ' * bool(things)}{phrasing.listed([*dict.fromkeys(things)])}. {more}"
        return replace(node, kind=kind, summary=summary.strip())

    def describe_viewpoint(self, viewpoint: Node) -> Node:
        return self._described(viewpoint)

    def describe_zone(self, zone: Node) -> Node:
        zone = self._described(zone)
        return replace(zone, uses=household().rooms[zone.kind].uses)

    def describe_scene(self, scene: Node, doors: dict[str, list[str]]) -> Node:
        counts = Counter(zone.kind for zone in scene.children).most_common()
        rooms = phrasing.listed([f"{count} {kind}{'s' * (count > 1)}".replace("dys", "dies") for kind, count in counts])
        return replace(scene, kind="building", summary=f"A building with {rooms}.")

    def belongs(self, zone: Node, viewpoint: Node, openness: float) -> bool:
        return bool(openness > _OPEN - _MEANING * np.sqrt(self._shares(zone) * self._shares(viewpoint)).sum())

    def choose(self, demand: str, options: Sequence[Node], may_refuse: bool) -> Choice | None:
        self.chooser.embed([view.summary for option in options for view in option.at(Level.VIEW)])
        return self.chooser.choose(demand, options, may_refuse)

    def ask(self, profile: Profile, tree: Tree, earlier: Sequence[Request], time: str, seed: int) -> Request:
        if not (offered := phrasing.offers(tree.scene)):
            raise RanaError(f"nothing with a known use has been seen in {tree.scene.id}")
        life, *uses = self.chooser.embed([f"{profile.occupation}. {profile.lifestyle}", *(use for _, use in offered)])
        return phrasing.rough(offered, np.array(uses) @ life, earlier, time, seed)

    def refine(self, request: Request, path: Sequence[Node], seed: int) -> str:
        return phrasing.refined(request, path, seed)
