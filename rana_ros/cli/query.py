import json
from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def query(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...")],
    store: common.StoreOption,
    count: Annotated[int, typer.Option(min=1, max=200, help="Matches for each photo.")] = 5,
    as_json: common.JsonOption = False,
    calibration: common.CalibrationOption = None,
    hfov: common.HfovOption = None,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """List the stored views most like each photo."""
    from rana_ros.camera.images import read_photo
    from rana_ros.retrieval.search import search

    settings = common.load_settings(config, assignments)
    lens, pictures = common.load_lens(settings, calibration, hfov), [read_photo(path) for path in photos]
    library = common.open_library(store, settings, link=False)
    for photo in pictures:
        found = search(library, photo, lens, count)
        if as_json:
            matches = [
                {
                    "view": one.view.id,
                    "source": one.view.source,
                    "score": round(one.score, 4),
                    "pose": one.pose and [round(value, 3) for value in one.pose],
                }
                for one in found
            ]
            typer.echo(json.dumps({"query": photo.name, "matches": matches}))
        else:
            typer.echo(photo.name)
            for one in found:
                typer.echo(f"  {one.score:.3f}  {one.view.id}  {one.view.source or ''}")
