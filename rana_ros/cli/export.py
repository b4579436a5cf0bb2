from pathlib import Path
from typing import Annotated, Literal

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer()
_MODELS = "encoder", "detector", "namer", "captioner", "sentences", "clip"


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
    int8: Annotated[bool, typer.Option("--int8", help="Quantise CroCo, which is quicker on a CPU.")] = False,
    source: Annotated[str, typer.Option(help="DINOv2's name on Hugging Face, or a folder.")] = "facebook/dinov2-small",
    detector: Annotated[str, typer.Option(help="Likewise for DETR.")] = "facebook/detr-resnet-50",
    namer: Annotated[str, typer.Option(help="Likewise for SigLIP.")] = "google/siglip-base-patch16-224",
    captioner: Annotated[str, typer.Option(help="Likewise for SmolVLM.")] = "HuggingFaceTB/SmolVLM-256M-Instruct",
    sentences: Annotated[str, typer.Option(help="Likewise, with onnx/model.onnx.")] = "Xenova/all-MiniLM-L6-v2",
    clip: Annotated[str, typer.Option(help="ARCHITECTURE:WEIGHTS, by name or file.")] = "ViT-B-32:laion2b_s34b_b79k",
    only: Annotated[list[str] | None, typer.Option(metavar="NAME", help=f"Of {', '.join(_MODELS)}.")] = None,
    if_missing: Annotated[bool, typer.Option("--if-missing", help="Leave what has been exported.")] = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Export an agent's checkpoint. Without one, download the foundation models and export them."""
    from rana_ros.core.bundle import MANIFEST

    if bool(checkpoint) != bool(out) or ((context or int8) and not checkpoint):
        raise RanaError("to export an agent, give both its checkpoint and --out")
    if checkpoint and out:
        if not (if_missing and (out / MANIFEST).exists()):
            typer.echo(f"Exporting {checkpoint} to {out}", err=True)
            _export_agent(checkpoint, out, {"context": context, "fusion": fusion} if context else {}, int8)
        return
    if unknown := set(only or ()) - set(_MODELS):
        raise RanaError(f"there is no model {min(unknown)!r}: choose from {', '.join(_MODELS)}")
    models = common.load_settings(config, assignments).models
    for name, origin in zip(_MODELS, (source, detector, namer, captioner, sentences, clip), strict=True):
        folder = getattr(models, name)
        if name in (only or _MODELS) and not (if_missing and (folder / MANIFEST).exists()):
            typer.echo(f"Exporting {origin} to {folder}", err=True)
            try:
                _export_model(name, origin, folder)
            except (RanaError, ModuleNotFoundError) as error:
                if only or name == "encoder":
                    raise
                typer.echo(
                    f"Left out, so object goals and demands will lack it: {error}. See docs/objects.md.", err=True
                )


def _export_model(name: str, source: str, folder: Path) -> None:
    from rana_ros.networks.export import export_encoder
    from rana_ros.networks.export_clip import export_clip
    from rana_ros.networks.export_detector import export_detector
    from rana_ros.networks.export_language import export_captioner, export_namer, export_sentences

    exporters = export_encoder, export_detector, export_namer, export_captioner, export_sentences, export_clip
    exporters[_MODELS.index(name)](source, folder)


def _export_agent(path: Path, folder: Path, changes: dict[str, str], int8: bool) -> None:
    from rana_ros.networks.checkpoints import read_checkpoint
    from rana_ros.networks.export_agent import export_agent

    checkpoint = read_checkpoint(path)
    agent, untrained = checkpoint.agent(checkpoint.shape.model_copy(update=changes))
    export_agent(agent, checkpoint, folder, int8=int8)
    typer.echo(f"These weights, and any trained from them, are under {checkpoint.licence}.")
    if untrained:
        parts = sorted({name.removeprefix("net.").split(".")[0].replace("_", " ") for name in untrained})
        typer.echo(f"Untrained, so it will drive badly until `rana train` has run: {', '.join(parts)}.")
    typer.echo(f"Drive it with the setting models.agent={folder}")
