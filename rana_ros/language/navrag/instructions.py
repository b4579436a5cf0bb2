"""Instructions from simulated users (NavRAG's section 3.3), each checked by resolving it again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from rana_ros.core.errors import ReplyError
from rana_ros.core.files import checked, load_yaml
from rana_ros.language.navrag.building import concurrently
from rana_ros.language.navrag.graph import Graph
from rana_ros.language.navrag.model import LanguageModel, Profile, Request
from rana_ros.language.navrag.r2r import SUCCESS_M
from rana_ros.language.navrag.resolving import resolve
from rana_ros.language.navrag.tree import Tree

PROFILES = Path(__file__).with_name("profiles.yaml")
_FIRST_MINUTE, _LAST_MINUTE = 7 * 60, 22 * 60


@dataclass(frozen=True)
class Instruction:
    role: int
    time: str
    rough: str
    text: str
    zone: str
    viewpoint: str
    view: str
    led_back: bool


def read_profiles(path: Path) -> list[Profile]:
    """YAML or JSON: one profile, or a list. The paper's names for the fields will do too."""
    content = load_yaml(path)
    return checked(content if content and isinstance(content, list) else [content], TypeAdapter(list[Profile]), path)


def generate(
    tree: Tree, graph: Graph, model: LanguageModel, profiles: Sequence[Profile], each: int, seed: int
) -> Iterator[list[Instruction]]:
    """A day for each role. A request that gets no sound reply is left out."""
    return concurrently(partial(_day, tree, graph, model, each, seed), enumerate(profiles), model.workers)


def _day(
    tree: Tree, graph: Graph, model: LanguageModel, count: int, seed: int, role: tuple[int, Profile]
) -> list[Instruction]:
    rng, earlier, made = np.random.default_rng([seed, role[0]]), list[Request](), []
    for minute in np.sort(rng.integers(_FIRST_MINUTE, _LAST_MINUTE, count)).tolist():
        time, draw = f"{minute // 60:02}:{minute % 60:02}", int(rng.integers(1, 2**30))
        try:
            request = model.ask(role[1], tree, earlier, time, draw)
            zone, viewpoint, view, *_ = path = resolve(tree.scene, request.text, model, request.zone).path
            text = model.refine(request, path, draw)
            again = resolve(tree.scene, text, model).path
        except ReplyError:
            continue
        apart_m = graph.distances_m(graph.numbers[viewpoint.id])[graph.numbers[again[1].id]] if again else np.inf
        earlier.append(request)
        made.append(
            Instruction(role[0], time, request.text, text, zone.id, viewpoint.id, view.id, bool(apart_m < SUCCESS_M))
        )
    return made
