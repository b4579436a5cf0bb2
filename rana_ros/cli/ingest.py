from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def ingest(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Folders of images, images, videos, bags or exported stores."),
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
    from rana_ros.retrieval.ingesting import ingest_files
    from rana_ros.retrieval.library import Library
    from rana_ros.store.recording import Reading
    from rana_ros.store.store import Store

    settings = common.load_settings(config, assignments)
    lens, vision = common.load_lens(settings, calibration, hfov), Vision(settings.models)
    notes: list[str] = []
    reading = Reading(lens, settings.ingest, topic, odom_topic, notes.append)
    with common.progress() as stage:
        result = ingest_files(store, sources, reading, settings.robot.name, vision, stage)
        library = Library(Store(store), vision)
        library.index_new(stage("encoding"))
        library.link_new(stage("linking"))
    typer.echo(f"Added {result.added} of {len(result.views)} images; {store} holds {len(library.views)} views.")
    absent = [view.id for view in result.views if view.id not in library.rows]
    if forgotten := len(set(absent)) - len(library.store.unknown(absent)):
        notes.append(f"{forgotten} were forgotten earlier, and stay so.")
    if result.covered:
        notes.append(f"{result.covered} show stretches that the store has already: see ingest.skip_covered.")
    for note in notes:
        typer.echo(note, err=True)
    kept = (library.views[library.rows[view.id]] for view in result.views if view.id in library.rows)
    if guessed := sum(not view.lens_known for view in kept):
        typer.echo(
            f"{guessed} have no known lens: they can be searched, but not driven by. "
            "For that, ingest them into a new store with --hfov or --calibration.",
            err=True,
        )
