"""From a demand to a place, from the top of the tree down (NavRAG's section 3.3)."""

from dataclasses import dataclass

from rana_ros.core.errors import RanaError
from rana_ros.language.navrag.graph import Graph
from rana_ros.language.navrag.model import LanguageModel
from rana_ros.language.navrag.tree import Node


@dataclass(frozen=True)
class Resolution:
    """`path` is a zone, a viewpoint, a view and perhaps an instance. It is empty if nothing fits."""

    path: tuple[Node, ...]
    reason: str

    def __str__(self) -> str:
        if not self.path:
            return self.reason
        zone, _, view, *instance = self.path
        return ", ".join([f"{zone.kind} ({zone.id})", f"view {view.id[:8]}", *(one.summary for one in instance)]) + (
            f": {self.reason}" * bool(self.reason)
        )


def resolve(scene: Node, demand: str, model: LanguageModel, zone: int | None = None) -> Resolution:
    """The model only ever picks among the children that it is offered. It may refuse all zones, or all instances."""
    path, reason = [] if zone is None else [scene.children[zone]], ""
    while options := (path[-1] if path else scene).children:
        may_refuse = len(path) in (0, 3)
        if len(options) == 1 and not may_refuse:
            path.append(options[0])
        elif choice := model.choose(demand, options, may_refuse):
            path.append(options[choice.number])
            reason = reason or choice.reason
        else:
            break
    return Resolution(tuple(path), reason if path else "no place that has been seen meets that demand")


def walk_to(scene: Node, model: LanguageModel, graph: Graph, demand: str, start: str) -> list[str]:
    """The shortest way to where the demand resolves. With no such place, the walker stays."""
    goal = path[1].id if (path := resolve(scene, demand, model).path) else start
    if unknown := {start, goal} - {*graph.ids}:
        raise RanaError(f"{graph.name} has no viewpoint {min(unknown)[:40]!r}: has its store changed since?")
    return [graph.ids[number] for number in graph.path(graph.numbers[start], graph.numbers[goal])]
