import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def stop(namespace: common.NamespaceOption = "") -> None:
    """Cancel the robot's mission."""
    with common.connect(namespace) as client:
        typer.echo("The mission is cancelled." if client.stop() else "No mission is under way.")
