from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def ingest(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Folders of images, images, videos or bags.")
    ],
    store: common.StoreOption,
    calibration: common.CalibrationOption = None,
    hfov: common.HfovOption = None,
    topic: Annotated[str | None, typer.Option(help="The camera, in a bag that has several.")] = None,
    odom_topic: Annotated[str | None, typer.Option(help="Likewise for odometry; `none` ignores it.")] = None,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Add pictures to a store, which is made if need be."""
    from rana_ros.perception.vision import Vision
    from rana_ros.retrieval.library import Library
    from rana_ros.store.recording import Reading, ingest_files
    from rana_ros.store.store import Store

    settings = common.load_settings(config, assignments)
    lens, vision = common.load_lens(settings, calibration, hfov), Vision(settings.models)
    notes: list[str] = []
    reading = Reading(lens, settings.ingest, topic, odom_topic, notes.append)
    with common.progress() as stage:
        views, added = ingest_files(store, sources, reading, settings.robot.name, stage("reading"))
        library = Library(Store(store), vision)
        library.index_new(stage("encoding"))
        library.link_new(stage("linking"))
    typer.echo(f"Added {added} of {len(views)} images; {store} holds {len(library.views)} views.")
    for note in notes:
        typer.echo(note, err=True)
    if guessed := sum(not library.views[library.rows[view.id]].lens_known for view in views):
        typer.echo(
            f"{guessed} have no known lens: they can be searched, but not driven by. "
            "For that, ingest them into a new store with --hfov or --calibration.",
            err=True,
        )
