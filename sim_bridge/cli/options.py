"""Options that the simulator's verbs share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rana_ros.core.errors import RanaError
from sim_bridge.names import RobotName, SimName

if TYPE_CHECKING:
    from sim_bridge.benchmark.conditions import Conditions
    from sim_bridge.benchmark.episodes import Episode

Scenes = Annotated[
    list[str] | None,
    typer.Option("--scene", help="A mesh file, a folder of them, house:SEED or house:FIRST-LAST; repeatable."),
]
Dataset = Annotated[
    Path | None, typer.Option("--dataset", metavar="PATH", help="Habitat's episodes: a split's file, or its folder.")
]
SceneDir = Annotated[
    Path | None,
    typer.Option(
        "--scene-dir", metavar="DIR", help="The dataset's scenes. Default: beside it, or data/scene_datasets."
    ),
]
Preset = Annotated[
    str | None, typer.Option("--preset", metavar="NAME", help="One in config/, such as imagenav, or a file.")
]
Sim = Annotated[SimName | None, typer.Option("--sim", help="The simulator. Default: embedded.")]
Robot = Annotated[RobotName | None, typer.Option("--robot", help="Default: paper.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="For the store's drives, the episodes and the noise.")]
Jobs = Annotated[int, typer.Option("--jobs", min=1, max=256, help="Processes.")]


def find_scenes(
    scenes: list[str] | None, dataset: Path | None, scene_dir: Path | None, conditions: "Conditions"
) -> tuple[list[tuple[str, list["Episode"] | None]], "Conditions"]:
    """Each scene with the episodes that a dataset lists for it, and the conditions with that dataset's task."""
    from sim_bridge.benchmark.datasets import read_dataset
    from sim_bridge.simulators.buildings import scene_names
    from sim_bridge.simulators.habitat_link import require_habitat

    if bool(scenes) == bool(dataset) or (scene_dir and not dataset):
        raise RanaError("give either --scene, or --dataset with its --scene-dir")
    found: list[tuple[str, list[Episode] | None]] = [(name, None) for name in scene_names(scenes or [])]
    if dataset:
        listed = read_dataset(dataset)
        if conditions.task not in (None, listed.task):
            raise RanaError(f"{dataset} holds {listed.task} episodes, not {conditions.task} ones")
        found, conditions = [*listed.by_scene(scene_dir).items()], conditions.model_copy(update={"task": listed.task})
    if conditions.sim == "habitat":
        require_habitat()
    return found, conditions
