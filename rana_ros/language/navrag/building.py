"""Building the scene tree from the bottom up (NavRAG's section 3.2)."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from rana_ros.language.navrag.model import LanguageModel
from rana_ros.language.navrag.survey import Survey
from rana_ros.language.navrag.tree import Level, Node, Tree
from rana_ros.retrieval.gallery import Progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_LEAST_OPENNESS = 0.1


def concurrently(work: Callable[[_Item], _Result], items: Iterable[_Item], workers: int) -> Iterator[_Result]:
    """In order. After an error, or an interrupt, only the work that is under way is finished."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def build_tree(survey: Survey, model: LanguageModel, stage: Callable[[str], Progress]) -> Tree:
    graph, views = survey.graph, model.describe_views(survey, stage("describing views"))
    bare = [
        Node(Level.VIEWPOINT, key, children=tuple(views[row] for row in rows))
        for key, rows in zip(graph.ids, survey.rows, strict=True)
    ]
    viewpoints, progress = list[Node](), stage("describing viewpoints")
    for viewpoint in concurrently(model.describe_viewpoint, bare, model.workers):
        viewpoints.append(viewpoint)
        progress(len(viewpoints), len(bare))
    grown = _absorb_doorways(survey, model, viewpoints, _grow_zones(survey, model, viewpoints, stage("growing zones")))
    zones = tuple(replace(zone, id=f"zone_{number}") for number, zone in enumerate(grown, 1))
    owners = {graph.numbers[one.id]: zone.id for zone in zones for one in zone.children}
    touching = {(owners[number], owners[other]) for number in owners for other in graph.neighbours(number)}
    doors = {zone.id: [one.id for one in zones if one is not zone and (zone.id, one.id) in touching] for zone in zones}
    return Tree(
        model.describe_scene(Node(Level.SCENE, graph.name, children=zones), doors),
        doors,
        len(survey.atlas.layout.views),
    )


def _grow_zones(survey: Survey, model: LanguageModel, viewpoints: list[Node], progress: Progress) -> list[Node]:
    """Figure 3: from the best connected viewpoint, try each neighbour once, the best connected first."""
    graph, left, zones = survey.graph, set(range(len(viewpoints))), []

    def connectivity(number: int) -> tuple[int, int]:
        return len(left.intersection(graph.neighbours(number))), -number

    while left:
        zone, members, refused, frontier = Node(Level.ZONE, ""), list[int](), set[int](), {max(left, key=connectivity)}
        while frontier:
            frontier.remove(number := max(frontier, key=connectivity))
            if members and not model.belongs(zone, viewpoints[number], survey.openness(members, number)):
                refused.add(number)
                continue
            members.append(number)
            zone = model.describe_zone(replace(zone, children=(*zone.children, viewpoints[number])))
            frontier |= left.intersection(graph.neighbours(number)).difference(members, refused)
            progress(len(viewpoints) - len(left) + len(members), len(viewpoints))
        left.difference_update(members)
        zones.append(zone)
    return zones


def _absorb_doorways(survey: Survey, model: LanguageModel, viewpoints: list[Node], zones: list[Node]) -> list[Node]:
    """A viewpoint between two rooms is refused by both. It joins the one that it is more open to."""
    graph = survey.graph
    members = [[graph.numbers[one.id] for one in zone.children] for zone in zones]
    for alone in [some for some in members if len(some) == 1]:
        (number,), near = alone[:1], set(graph.neighbours(alone[0]))
        offers = [(survey.openness(some, number), at) for at, some in enumerate(members) if near.intersection(some)]
        if len(alone) == 1 and offers and max(offers)[0] > _LEAST_OPENNESS:
            members[at := max(offers)[1]].append(alone.pop())
            zones[at] = model.describe_zone(replace(zones[at], children=(*zones[at].children, viewpoints[number])))
    return [zone for zone, some in zip(zones, members, strict=True) if some]
