import json
import os
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rana_ros.cli import common
from sim_bridge.cli import scenes
from sim_bridge.names import RobotName, SimName

if TYPE_CHECKING:
    from rana_ros.nodes.client import Client
    from sim_bridge.client import SimClient

app = typer.Typer(name="sim", help="Prepare scenes, and attend to the robot of sim.launch.py.", no_args_is_help=True)
app.add_typer(scenes.app)


def connect_bridge(client: "Client") -> "SimClient":
    from sim_bridge.client import SimClient

    return SimClient(client)


def record_tour(client: "Client", bridge: "SimClient") -> int:
    """Gives the store's number of views, once all of them can be driven by."""
    with common.progress() as stage:
        bridge.tour(stage("touring"))
    return wait_until_laid_out(client)


def wait_until_laid_out(client: "Client", least: int = 0) -> int:
    with common.progress() as stage:
        while (status := client.status())[1] < (views := max(status[0], least)):
            stage("linking")(status[1], views)
            time.sleep(0.5)
    return views


@app.command()
def tour(namespace: common.NamespaceOption = "") -> None:
    """Drive the simulated robot through the whole scene, recording."""
    with common.connect(namespace) as client:
        typer.echo(f"The store holds {record_tour(client, connect_bridge(client))} views.")


@app.command()
def photo(file: Path, namespace: common.NamespaceOption = "") -> None:
    """Save a JPEG from a random pose, to use as a goal."""
    with common.connect(namespace) as client:
        jpeg, distance_m = connect_bridge(client).photo()
    file.write_bytes(jpeg)
    typer.echo(f"Wrote {file}, taken {distance_m:.1f} m from the robot.")


@app.command()
def distance(namespace: common.NamespaceOption = "") -> None:
    """Print the true distance to where the last photo was taken."""
    with common.connect(namespace) as client:
        typer.echo(f"{connect_bridge(client).truth().goal_m:.2f} m")


@app.command()
def event(name: str, value: Annotated[float, typer.Argument()] = 1, namespace: common.NamespaceOption = "") -> None:
    """Switch a fault on (1) or off (0), or put a person in the way for VALUE seconds."""
    with common.connect(namespace) as client:
        connect_bridge(client).event(common.text(name), value)


@app.command()
def missions(
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")],
    episodes: Annotated[int, typer.Option(min=1)] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    robot: Annotated[RobotName, typer.Option()] = "paper",
    sim: Annotated[SimName, typer.Option()] = "embedded",
    people: Annotated[
        bool, typer.Option("--people", help="A person stands or crosses in two missions of three.")
    ] = False,
    bridge: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the bridge.")] = None,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Start the four nodes, and drive the episodes of `rana eval` through them. Prints a JSON line for each."""
    from rana_ros.core.settings import make_settings
    from rana_ros.nodes.start import require_ros
    from rana_ros.perception.vision import Vision
    from sim_bridge.benchmark.conditions import Conditions
    from sim_bridge.benchmark.evaluation import Trial
    from sim_bridge.processes import private_network
    from sim_bridge.simulators.robots import ROBOTS

    require_ros()
    from sim_bridge.benchmark.drill import drill

    values = {**ROBOTS[robot].settings(), "mission.max_steps": 500, **common.read_values(config, assignments)}
    bridge_values = {**common.read_values(None, bridge), "scene": scene, "robot": robot, "seed": seed, "sim": sim}
    with common.progress() as stage:
        store = Trial(
            scene, seed, Conditions(robot=robot, sim=sim), Vision(make_settings(values).models), stage
        ).retriever.library.store
    os.environ.update(private_network())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for run in drill(store.folder, episodes, bridge_values, values, people):
        typer.echo(json.dumps(asdict(run)))
