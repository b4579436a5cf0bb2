"""Habitat's episode files: PointNav or ImageNav, InstanceImageNav and ObjectNav."""

import gzip
import json
import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, wrap
from sim_bridge.benchmark.episodes import Episode, Task
from sim_bridge.simulators.frames import from_quaternion, from_y_up, to_quaternion, to_y_up
from sim_bridge.simulators.world import Spot

SCENE_FOLDER = "data/scene_datasets"
_SUFFIXES = (".json.gz", ".json")
_MOST_NAMED = 10


def _turns(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if math.hypot(*quaternion) < 0.5:
        raise ValueError("a rotation is a unit quaternion")
    return quaternion


_Point = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Quaternion = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(_turns)]


class _State(BaseModel):
    position: _Point


class _ViewPoint(BaseModel):
    agent_state: _State


class _Image(BaseModel):
    position: _Point
    rotation: _Quaternion
    hfov: float = Field(gt=0, lt=180)
    image_dimensions: tuple[PositiveInt, PositiveInt]


class _Goal(BaseModel):
    position: tuple[float, float, float]
    object_category: str | None = None
    view_points: list[_ViewPoint] | None = None
    image_goals: list[_Image] = Field(default_factory=list)

    @cached_property
    def points(self) -> Array:
        return from_y_up(np.reshape([point.agent_state.position for point in self.view_points or ()], (-1, 3)))


class _Info(BaseModel):
    difficulty: str | None = None
    goal_rotation: _Quaternion | None = None


class _Episode(BaseModel):
    episode_id: int | str
    scene_id: str
    start_position: _Point
    start_rotation: _Quaternion
    goals: list[_Goal] | None = None
    info: _Info | None = None
    object_category: str | None = None
    goal_object_id: int | str | None = None
    goal_image_id: int = 0


class _File(BaseModel):
    episodes: list[_Episode]
    content_scenes_path: str = "{data_path}/content/{scene}.json.gz"
    goals: dict[str, _Goal] = Field(default_factory=dict)
    goals_by_category: dict[str, list[_Goal]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """`episodes` are under their scenes' paths, as the files give them."""

    folder: Path
    task: Task
    episodes: dict[str, list[Episode]]

    def by_scene(self, scene_folder: Path | None) -> dict[str, list[Episode]]:
        """Under the scenes' files, all of which exist."""
        folders = [scene_folder] if scene_folder else [self.folder, Path(SCENE_FOLDER)]
        found: dict[str, list[Episode]] = {}
        missing = []
        for scene, episodes in self.episodes.items():
            if path := next((folder / scene for folder in folders if (folder / scene).is_file()), None):
                found.setdefault(str(path), []).extend(episodes)
            else:
                missing.append(scene)
        if missing:
            named = ", ".join(missing[:_MOST_NAMED]) + (", ..." if len(missing) > _MOST_NAMED else "")
            raise RanaError(
                f"{len(missing)} of the {len(self.episodes)} scenes are not in {folders[-1]}: {named}. "
                "Give their folder as --scene-dir"
            )
        return found


def read_dataset(path: Path) -> Dataset:
    """A split's main file with its `content` folder, or a folder of episode files."""
    episodes: dict[str, list[Episode]] = {}
    tasks: set[Task] = set()
    for file, content in _files(path):
        for number, entry in enumerate(content.episodes):
            try:
                task, episode = _convert(entry, number, content)
            except (KeyError, IndexError, ValueError) as error:
                raise RanaError(f"{file}: episode {entry.episode_id} has no usable goal ({error})") from None
            tasks.add(task)
            episodes.setdefault(str(PurePosixPath(entry.scene_id)).removeprefix(f"{SCENE_FOLDER}/"), []).append(episode)
    if len(tasks) != 1:
        raise RanaError(
            f"{path} holds {' and '.join(sorted(tasks)) or 'no'} episodes, and a run needs those of one task"
        )
    return Dataset(path if path.is_dir() else path.parent, tasks.pop(), episodes)


def _files(path: Path) -> Iterator[tuple[Path, _File]]:
    listed = [file for file in sorted(path.glob("*")) if file.name.endswith(".json.gz") and file.name[0] != "."]
    seen = set()
    for file in listed if path.is_dir() else [path]:
        yield file, (content := _read(file))
        before, _, after = content.content_scenes_path.replace("{data_path}", str(file.parent)).partition("{scene}")
        for part in sorted(Path(before).glob("[!.]*")):
            if part.name.endswith((after, *_SUFFIXES)) and part not in seen and part.parent != file.parent:
                seen.add(part)
                yield part, _read(part)


def _read(file: Path) -> _File:
    try:
        content = json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
        return _File.model_validate({"episodes": content} if isinstance(content, list) else content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise RanaError(f"{file} is no Habitat episode file: {where}: {first['msg']}") from None
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise RanaError(f"cannot read {file}: {error}") from None


def _convert(entry: _Episode, number: int, content: _File) -> tuple[Task, Episode]:
    start = Spot.at(from_y_up(entry.start_position), from_quaternion(entry.start_rotation)[0])
    info, scene, name = entry.info or _Info(), PurePosixPath(entry.scene_id).name, str(entry.episode_id)
    if entry.goal_object_id is not None:
        goal = content.goals[f"{scene.removesuffix('.glb').removesuffix('.basis')}_{entry.goal_object_id}"]
        image, ground_m = goal.image_goals[entry.goal_image_id], float(goal.points[0, 2])
        (x, y, z), (yaw, pitch_deg) = from_y_up(image.position).tolist(), from_quaternion(image.rotation)
        camera = Camera.from_hfov(*image.image_dimensions[::-1], image.hfov, z - ground_m, pitch_deg)
        category = entry.object_category or goal.object_category
        return "instance", Episode(
            start, Spot(x, y, yaw, ground_m), camera, goal.points, category, name, info.difficulty
        )
    goals = entry.goals or content.goals_by_category[f"{scene}_{entry.object_category}"]
    if category := entry.object_category or goals[0].object_category:
        points = np.concatenate([goal.points for goal in goals])
        # Habitat numbers these anew, since their ids repeat.
        return "object", Episode(start, Spot.at(points[0]), None, points, category, str(number), info.difficulty)
    if not np.isfinite(goals[0].position).all():
        raise ValueError("its position is not finite")
    yaw = from_quaternion(info.goal_rotation)[0] if info.goal_rotation else goal_heading(name)
    others = from_y_up([goal.position for goal in goals]) if len(goals) > 1 else None
    return "image", Episode(
        start, Spot.at(from_y_up(goals[0].position), yaw), None, others, None, name, info.difficulty
    )


def goal_heading(episode_id: str) -> float:
    """Habitat's own for a number. For other ids it uses a hash that changes between runs, so we use a stable one."""
    seed = int(episode_id) % 2**32 if episode_id.isdecimal() else zlib.crc32(episode_id.encode(errors="replace"))
    return float(wrap(np.random.RandomState(seed).uniform(0, 2 * np.pi) + np.pi / 2))


def write_dataset(path: Path, episodes: Mapping[str, list[Episode]]) -> None:
    """Photo episodes as PointNav ones, with each goal's heading in `info`."""
    entries: list[dict[str, Any]] = [
        {
            "episode_id": str(number),
            "scene_id": scene,
            "start_position": to_y_up(episode.start.point).tolist(),
            "start_rotation": to_quaternion(episode.start.yaw),
            "goals": [{"position": to_y_up(episode.goal.point).tolist()}],
            "info": {"goal_rotation": to_quaternion(episode.goal.yaw)},
        }
        for scene, some in episodes.items()
        for number, episode in enumerate(some)
    ]
    path.write_bytes(gzip.compress(json.dumps({"episodes": entries}).encode(), mtime=0))
