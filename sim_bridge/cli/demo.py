import os
import signal
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common
from rana_ros.cli.go import describe, watch_mission
from rana_ros.cli.report import report
from sim_bridge.cli.options import RobotName, SimName
from sim_bridge.cli.sim import connect_bridge, record_tour

app = typer.Typer()


@app.command()
def demo(
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")] = "house:10000",
    goals: Annotated[int, typer.Option(min=0)] = 3,
    seed: Annotated[int, typer.Option(min=0, help="For the start and the goals.")] = 0,
    robot: Annotated[RobotName, typer.Option()] = "paper",
    sim: Annotated[SimName, typer.Option()] = "embedded",
    speed: Annotated[float, typer.Option(min=0.1, max=20, help="Simulated seconds in a real one.")] = 4.0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report, the store and the logs.")] = Path(
        "out/demo"
    ),
) -> None:
    """Run the four nodes: tour a simulated house, drive to photos, and write the report."""
    from rana_ros.core.settings import ModelSettings
    from rana_ros.core.values import Outcome
    from rana_ros.perception.vision import Vision
    from sim_bridge.processes import Nodes, private_network
    from sim_bridge.simulators.habitat_link import require_habitat
    from sim_bridge.simulators.robots import ROBOTS

    Vision(ModelSettings())  # A missing model is named before anything is written.
    if sim == "habitat":
        require_habitat()
    os.environ.update(private_network())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with common.connect("") as client:
        out.mkdir(parents=True, exist_ok=True)
        run = Path(tempfile.mkdtemp(dir=out, prefix=time.strftime("%Y%m%d-%H%M%S-")))
        settings = {
            "use_sim_time": True,
            "store": str(run / "store"),
            "mission.max_steps": 500,
            **ROBOTS[robot].settings(),
        }
        with Nodes(run / "logs") as nodes:
            typer.echo(f"Starting four nodes, with their store and logs in {run}")
            nodes.start("habitat_bridge", {"scene": scene, "robot": robot, "seed": seed, "speed": speed, "sim": sim})
            for name in ("ingest", "retrieval", "policy"):
                nodes.start(name, settings)
            nodes.wait_until_up(client)
            bridge = connect_bridge(client)
            typer.echo(f"Touring {scene}")
            typer.echo(f"Stored and linked {record_tour(client, bridge)} views")
            for number in range(1, goals + 1):
                nodes.check()
                jpeg, distance_m = bridge.photo()
                typer.echo(f"Goal {number}: a new photo, {distance_m:.1f} m away")
                result = watch_mission(client, photo=jpeg)
                typer.echo(f"Goal {number}: {describe(result)}; true final distance {bridge.truth().goal_m:.2f} m")
                if result.outcome is Outcome.CANCELLED:
                    raise typer.Abort
    report(run / "store", out / "report.html")
