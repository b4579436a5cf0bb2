"""The verbs of `rana sim` that prepare scenes, and need no running robot."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError
from sim_bridge.cli import options
from sim_bridge.names import RobotName, SimName

if TYPE_CHECKING:
    from rana_ros.core.settings import ModelSettings
    from sim_bridge.benchmark.conditions import Conditions
    from sim_bridge.benchmark.evaluation import Stage

app = typer.Typer()


@app.command()
def export(
    scene: options.Scenes,
    out: Annotated[Path, typer.Option(metavar="DIR")],
    episodes: Annotated[int, typer.Option(min=1, help="In all, shared among the scenes.")] = 20,
    seed: options.Seed = 0,
    robot: RobotName = "paper",
) -> None:
    """Write generated buildings as GLB files, and the episodes of `rana eval` as a Habitat dataset."""
    from sim_bridge.benchmark.datasets import write_dataset
    from sim_bridge.benchmark.episodes import episode_rng, random_episode
    from sim_bridge.simulators.buildings import is_generated, load_scene, scene_names, scene_seed
    from sim_bridge.simulators.glb import write_glb
    from sim_bridge.simulators.robots import ROBOTS
    from sim_bridge.simulators.simulator import Simulator

    names, listed = scene_names(scene or []), {}
    with common.progress() as stage:
        for index, name in enumerate(names):
            loaded = load_scene(name)
            file = f"{name.replace(':', '_')}.glb" if is_generated(name) else str(Path(name).resolve())
            if is_generated(name):
                write_glb(loaded, out / file)
            world, numbers = Simulator(loaded, ROBOTS[robot]).world, range(len(range(index, episodes, len(names))))
            listed[file] = [random_episode(world, episode_rng(scene_seed(name), seed, number)) for number in numbers]
            stage("exporting")(index + 1, len(names))
    out.mkdir(parents=True, exist_ok=True)
    write_dataset(out / "episodes.json.gz", listed)
    typer.echo(f"Wrote {out}. Run it with: rana eval --dataset {out} --robot {robot} --sim habitat")


@app.command()
def viewpoints(
    scene: options.Scenes,
    out: Annotated[Path, typer.Option(metavar="DIR")],
    seed: options.Seed = 0,
    sim: SimName = "embedded",
) -> None:
    """Sample NavRAG's navigation graph in each scene, and write it as a Matterport scan, for `rana describe`."""
    from rana_ros.language.navrag.graph import scan_name
    from sim_bridge.benchmark.viewpoints import write_scan
    from sim_bridge.simulators.buildings import scene_names
    from sim_bridge.simulators.robots import ROBOTS
    from sim_bridge.simulators.simulator import Simulator

    robot = ROBOTS["paper"]
    for name in scene_names(scene or []):
        scan, world = scan_name(Path(name).stem), Simulator(name, robot, sim).world
        with common.progress() as stage:
            graph = write_scan(world, scan, robot.camera.mount_height_m, seed, out, stage("rendering"))
        sources = f"--connectivity {out}/connectivity/{scan}_connectivity.json --scans {out}/scans"
        typer.echo(f"Wrote {len(graph.ids)} viewpoints. Next: rana describe --store {out}/{scan} {sources}")


@app.command()
def stores(
    scene: options.Scenes = None,
    dataset: options.Dataset = None,
    scene_dir: options.SceneDir = None,
    preset: options.Preset = None,
    views: Annotated[
        str | None, typer.Option(metavar="N,N", help="Sizes, up to 100,000. Default: the preset's.")
    ] = None,
    sim: options.Sim = None,
    robot: options.Robot = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Record and encode the stores that `rana eval` will need, and print their folders. Run it again to resume."""
    from sim_bridge.benchmark.conditions import load_conditions
    from sim_bridge.benchmark.evaluation import quietly
    from sim_bridge.benchmark.runs import in_parallel

    sizes = [None] if views is None else [*dict.fromkeys(size.strip() for size in views.split(","))]
    if "000" in sizes:
        raise RanaError(f"--views {views}: commas part the sizes, so write a thousand as 1000")
    each = [load_conditions(preset, {"sim": sim, "robot": robot, "views": size}) for size in sizes]
    scenes, _ = options.find_scenes(scene, dataset, scene_dir, each[0])
    work = [(name, conditions) for conditions in each for name in dict(scenes)]
    with common.progress() as stage:
        build = partial(_build, seed, common.load_settings(config, assignments).models, stage if jobs == 1 else quietly)
        for done, line in enumerate(in_parallel(build, [work], jobs), 1):
            typer.echo(line)
            stage("stores")(done, len(work))


def _build(seed: int, models: "ModelSettings", stage: "Stage", work: tuple[str, "Conditions"]) -> str:
    from rana_ros.perception.vision import Vision
    from sim_bridge.benchmark.evaluation import Trial

    name, conditions = work
    trial = Trial(name, seed, conditions, Vision(models), stage)
    library = trial.library if conditions.protocol == "paper" else trial.retriever.library
    return f"{name}  {len(library.views)}  {library.store.folder}"
