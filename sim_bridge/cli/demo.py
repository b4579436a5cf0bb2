import os
import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rana_ros.cli import common
from rana_ros.cli.go import describe, watch_mission
from rana_ros.cli.report import report
from sim_bridge.cli.sim import connect_bridge, record_tour, wait_until_laid_out
from sim_bridge.names import RobotName, SimName

if TYPE_CHECKING:
    from rana_ros.nodes.client import Client
    from sim_bridge.client import SimClient
    from sim_bridge.processes import Nodes

app = typer.Typer()


@app.command()
def demo(
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")] = "house:10000",
    goals: Annotated[int, typer.Option(min=0)] = 3,
    thing: Annotated[str, typer.Option("--object", help="A goal by name; empty for none.")] = "plant",
    say: Annotated[str, typer.Option(help="A demand, as the last goal; empty for none.")] = "I want to put my feet up",
    seed: Annotated[int, typer.Option(min=0, help="For the start and the goals.")] = 0,
    robot: Annotated[RobotName, typer.Option()] = "paper",
    sim: Annotated[SimName, typer.Option()] = "embedded",
    fleet: Annotated[bool, typer.Option("--fleet", help="One robot tours, and another drives to the goals.")] = False,
    speed: Annotated[float, typer.Option(min=0.1, max=20, help="Simulated seconds in a real one.")] = 4.0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report, the store and the logs.")] = Path(
        "out/demo"
    ),
) -> None:
    """Run the four nodes: tour a simulated house, drive to photos, an object and a demand, and write the report."""
    from rana_ros.core.settings import ModelSettings
    from rana_ros.nodes.start import require_ros
    from rana_ros.perception.vision import Vision
    from sim_bridge.fleet.server import Server
    from sim_bridge.processes import private_network
    from sim_bridge.simulators.habitat_link import require_habitat
    from sim_bridge.simulators.robots import ROBOTS

    Vision(ModelSettings())  # What is missing is named before anything is written.
    require_ros()
    if sim == "habitat":
        require_habitat()
    os.environ.update(private_network())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    world = {"scene": scene, "robot": robot, "seed": seed, "speed": speed, "sim": sim}
    settings: dict[str, Any] = {"use_sim_time": True, "mission.max_steps": 500, **ROBOTS[robot].settings()}
    settings |= {"models.clip": os.devnull, "objects.index": bool(thing or say)}  # The detector alone.
    settings["language.describe"] = False  # Only once the demand needs it, to leave the missions the processors.
    with ExitStack() as stack:
        shared = {"fleet.url": stack.enter_context(Server()).add_site("demo")} if fleet else {}
        out.mkdir(parents=True, exist_ok=True)
        run = Path(tempfile.mkdtemp(dir=out, prefix=time.strftime("%Y%m%d-%H%M%S-")))
        typer.echo(f"Starting the nodes, with their {'stores' if fleet else 'store'} and logs in {run}")
        with ExitStack() as first:
            name = "scout" if fleet else ""
            nodes, client, bridge = _start(
                first if fleet else stack,
                run,
                name,
                world,
                settings | shared | ({"objects.index": False} if fleet else {}),
            )
            typer.echo(f"Touring {scene}" + " with the robot `scout`" * fleet)
            views = record_tour(client, bridge)
            typer.echo(f"Stored and linked {views} views")
            if fleet:
                name = "runner"
                nodes, client, bridge = _start(stack, run, name, world | {"seed": seed + 1}, settings | shared)
                wait_until_laid_out(client, views)
                typer.echo(
                    f"The robot `runner` has seen nothing, but has those {views} views. `scout` is switched off."
                )
        _drive(nodes, client, bridge, goals)
        if thing:
            _find(client, bridge, common.text(thing), scene)
        if say:
            typer.echo(f"Demand: {common.text(say)}")
            typer.echo(f"Demand: {describe(watch_mission(client, say=say))}")
        nodes.check()
    report(run / name / "store", out / "report.html")


def _start(
    stack: ExitStack, run: Path, name: str, world: dict[str, Any], settings: dict[str, Any]
) -> tuple["Nodes", "Client", "SimClient"]:
    from sim_bridge.processes import Nodes

    nodes, client = stack.enter_context(Nodes(run / name / "logs", name)), stack.enter_context(common.connect(name))
    nodes.start("habitat_bridge", world)
    for node in ("ingest", "retrieval", "policy"):
        nodes.start(node, {**settings, "store": str(run / name / "store"), "robot.name": name or "robot"})
    bridge = connect_bridge(client)
    nodes.wait_until_up(client)
    return nodes, client, bridge


def _drive(nodes: "Nodes", client: "Client", bridge: "SimClient", goals: int) -> None:
    from rana_ros.core.values import Outcome

    for number in range(1, goals + 1):
        nodes.check()
        jpeg, distance_m = bridge.photo()
        typer.echo(f"Goal {number}: a new photo, {distance_m:.1f} m away")
        result = watch_mission(client, photo=jpeg)
        typer.echo(f"Goal {number}: {describe(result)}; true final distance {bridge.truth().goal_m:.2f} m")
        if result.outcome is Outcome.CANCELLED:
            raise typer.Abort


def _find(client: "Client", bridge: "SimClient", name: str, scene: str) -> None:
    import numpy as np

    from sim_bridge.benchmark.things import true_things
    from sim_bridge.simulators.buildings import is_generated, load_scene

    typer.echo(f"Object goal: the nearest {name}, by the detector alone")
    line = describe(watch_mission(client, object=name))
    things = (
        [one for one in true_things(scene, load_scene(scene)) if one.category == name] if is_generated(scene) else []
    )
    if things:
        truth = bridge.truth()
        line += f"; truly {min(one.distances_m(np.array([truth.x, truth.y])) for one in things):.2f} m from one"
    typer.echo(f"Object goal: {line}")
