"""The R2R-style files that DUET and HAMT read, and the four figures of NavRAG's section 4.1."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_json
from rana_ros.language.navrag.graph import Graph

SUCCESS_M = 3.0
TRAJECTORIES = 5
_SHORTEST_M = 0.01


class Episode(BaseModel):
    scan: Annotated[str, Field(pattern=r"^[\w-]+$")]
    path_id: int | str
    path: Annotated[list[str], Field(min_length=1)]
    heading: float = 0.0
    distance: float = 0.0
    instructions: list[str]
    instr_encodings: list[list[int]] = Field(default_factory=list)


def _viewpoints(step: object) -> object:
    """DUET lists the viewpoints of each decision, and HAMT gives one with its heading and elevation."""
    return [one for one in step if isinstance(one, str)] if isinstance(step, list) else [step]


class Prediction(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    instr_id: str
    trajectory: list[Annotated[list[str], BeforeValidator(_viewpoints)]]


def episodes_for(
    graph: Graph, target: str, text: str, tokens: list[int], first_id: int, rng: np.random.Generator
) -> list[Episode]:
    """Each from another start, none so near that standing still would succeed."""
    goal = graph.numbers[target]
    distances_m = graph.distances_m(goal)
    starts = rng.permutation(np.flatnonzero(np.isfinite(distances_m) & (distances_m >= SUCCESS_M)))[:TRAJECTORIES]
    return [
        Episode(
            scan=graph.name,
            path_id=path_id,
            path=[graph.ids[number] for number in graph.path(start, goal)],
            heading=rng.uniform(0, 2 * np.pi),
            distance=distances_m[start],
            instructions=[text],
            instr_encodings=[tokens],
        )
        for path_id, start in enumerate(starts.tolist(), first_id)
    ]


def write_episodes(path: Path, episodes: Sequence[Episode]) -> None:
    """For fine-tuning, and beside it as lines, for pre-training."""
    path.write_text(json.dumps([one.model_dump() for one in episodes]))
    with path.with_suffix(".jsonl").open("w") as lines:
        for one in episodes:
            line = {"instr_id": one.path_id, **one.model_dump(include={"scan", "path", "heading"})}
            print(json.dumps(line | {"instr_encoding": one.instr_encodings[0]}), file=lines)


def read_episodes(path: Path) -> dict[str, Episode]:
    """Under DUET's ids, each with its one instruction."""
    episodes = read_json(path, TypeAdapter(list[Episode]))
    found = {
        f"{one.path_id}_{number}": one.model_copy(update={"instructions": [text]})
        for one in episodes
        for number, text in enumerate(one.instructions)
    }
    if not found or len(found) != sum(len(one.instructions) for one in episodes):
        raise RanaError(f"{path} must hold instructions, and no `path_id` twice")
    return found


def read_predictions(path: Path) -> dict[str, list[str]]:
    listed = read_json(path, TypeAdapter(list[Prediction]))
    found = {one.instr_id: [key for step in one.trajectory for key in step] for one in listed}
    if len(found) != len(listed):
        raise RanaError(f"{path} has two predictions for one instruction")
    return found


def score(
    episodes: Mapping[str, Episode], walks: Mapping[str, Sequence[str]], graph_of: Callable[[str], Graph]
) -> dict[str, float]:
    """NE in metres; OSR, SR and SPL as fractions. A step that is no edge takes the shortest way."""
    figures = []
    for key, episode in episodes.items():
        graph, walk = graph_of(episode.scan), walks.get(key)
        if not walk or walk[0] != episode.path[0]:
            raise RanaError(f"instruction {key[:40]!r} has no prediction that begins at its start")
        if unknown := {*walk, *episode.path} - {*graph.ids}:
            raise RanaError(f"instruction {key[:40]!r}: {graph.name} has no viewpoint {min(unknown)[:40]!r}")
        errors_m = graph.distances_m(graph.numbers[episode.path[-1]])[[graph.numbers[one] for one in walk]]
        reference_m, walked_m = _length_m(graph, episode.path), _length_m(graph, walk)
        if not np.isfinite(reference_m + walked_m):
            raise RanaError(f"instruction {key[:40]!r} has a step that {graph.name} has no way for")
        success = errors_m[-1] < SUCCESS_M
        spl = success * reference_m / max(reference_m, walked_m, _SHORTEST_M)
        figures.append((errors_m[-1], errors_m.min() < SUCCESS_M, success, spl))
    return {
        "instructions": len(figures),
        **dict(zip(("ne", "osr", "sr", "spl"), np.mean(figures, 0).tolist(), strict=True)),
    }


def _length_m(graph: Graph, walk: Sequence[str]) -> float:
    return float(sum(graph.distances_m(graph.numbers[b])[graph.numbers[a]] for a, b in pairwise(walk)))
