from typing import Annotated

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def export(
    source: Annotated[str, typer.Option(help="Its name on Hugging Face, or a folder.")] = "facebook/dinov2-small",
    if_missing: Annotated[bool, typer.Option("--if-missing", help="Do nothing if it has been exported.")] = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Download DINOv2-small and export it to the folder `models.encoder`."""
    from rana_ros.core.bundle import MANIFEST

    folder = common.load_settings(config, assignments).models.encoder
    if if_missing and (folder / MANIFEST).exists():
        return
    typer.echo(f"Exporting {source} to {folder}", err=True)
    from rana_ros.networks.export import export_encoder

    export_encoder(source, folder)
