import time
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rana_ros.cli import common

if TYPE_CHECKING:
    from rana_ros.nodes.client import Client
    from sim_bridge.client import SimClient

app = typer.Typer(name="sim", help="Stand in for a person beside the robot of sim.launch.py.", no_args_is_help=True)


def connect_bridge(client: "Client") -> "SimClient":
    from sim_bridge.client import SimClient

    return SimClient(client)


def record_tour(client: "Client", bridge: "SimClient") -> int:
    """Gives the store's number of views, once all of them can be driven by."""
    with common.progress() as stage:
        bridge.tour(stage("touring"))
        while (status := client.status())[1] < status[0]:
            stage("linking")(status[1], status[0])
            time.sleep(0.5)
    return status[0]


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
