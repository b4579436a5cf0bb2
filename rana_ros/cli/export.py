from pathlib import Path
from typing import Annotated, Literal

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer()


@app.command()
def export(
    checkpoint: Annotated[
        Path | None, typer.Argument(metavar="[CHECKPOINT]", help="A DEBiT, CroCo or `rana train` file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For the checkpoint's bundle.")] = None,
    context: Annotated[
        Literal["static", "dynamic", "linked"] | None, typer.Option(help="Grow the agent to take this context.")
    ] = None,
    fusion: Annotated[Literal["gumbel", "attention"], typer.Option(help="That context's encoder.")] = "attention",
    source: Annotated[str, typer.Option(help="DINOv2's name on Hugging Face, or a folder.")] = "facebook/dinov2-small",
    if_missing: Annotated[bool, typer.Option("--if-missing", help="Do nothing if it has been exported.")] = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Export an agent's checkpoint. Without one, download DINOv2-small and export it to `models.encoder`."""
    from rana_ros.core.bundle import MANIFEST

    if bool(checkpoint) != bool(out) or (context and not checkpoint):
        raise RanaError("to export an agent, give both its checkpoint and --out")
    folder = out or common.load_settings(config, assignments).models.encoder
    if if_missing and (folder / MANIFEST).exists():
        return
    typer.echo(f"Exporting {checkpoint or source} to {folder}", err=True)
    if checkpoint:
        _export_agent(checkpoint, folder, {"context": context, "fusion": fusion} if context else {})
    else:
        from rana_ros.networks.export import export_encoder

        export_encoder(source, folder)


def _export_agent(path: Path, folder: Path, changes: dict[str, str]) -> None:
    from rana_ros.networks.checkpoints import read_checkpoint
    from rana_ros.networks.export_agent import export_agent

    checkpoint = read_checkpoint(path)
    agent, untrained = checkpoint.agent(checkpoint.shape.model_copy(update=changes))
    export_agent(agent, checkpoint, folder)
    typer.echo(f"These weights, and any trained from them, are under {checkpoint.licence}.")
    if untrained:
        parts = sorted({name.removeprefix("net.").split(".")[0].replace("_", " ") for name in untrained})
        typer.echo(f"Untrained, so it will drive badly until `rana train` has run: {', '.join(parts)}.")
    typer.echo(f"Drive it with the setting models.agent={folder}")
