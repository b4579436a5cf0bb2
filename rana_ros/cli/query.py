import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rana_ros.cli import common
from rana_ros.cli.describe import current_tree, open_describer

if TYPE_CHECKING:
    from rana_ros.core.values import View

app = typer.Typer()


@app.command()
def query(
    store: common.StoreOption,
    photos: Annotated[list[Path] | None, typer.Argument(metavar="[PHOTO]...")] = None,
    texts: Annotated[list[str] | None, typer.Option("--text", help="A thing's name; repeatable.")] = None,
    demands: Annotated[list[str] | None, typer.Option("--say", help="A demand; repeatable.")] = None,
    instance: Annotated[
        bool, typer.Option("--instance", help="Look for the thing in the middle of each photo.")
    ] = False,
    count: Annotated[int, typer.Option(min=1, max=200, help="Matches for each query.")] = 5,
    as_json: common.JsonOption = False,
    calibration: common.CalibrationOption = None,
    hfov: common.HfovOption = None,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """List the stored views most like each photo, those that show a thing, or those that meet a demand."""
    from rana_ros.camera.images import read_photo
    from rana_ros.language.vocabulary import MOST_OF_A_DEMAND, clean_words
    from rana_ros.retrieval.search import search

    if not (photos or texts or demands):
        raise typer.BadParameter("give a photo, --text or --say")
    settings, names = common.load_settings(config, assignments), [clean_words(common.text(one)) for one in texts or ()]
    wishes = [clean_words(common.text(one), MOST_OF_A_DEMAND) for one in demands or ()]
    lens, pictures = common.load_lens(settings, calibration, hfov), [read_photo(path) for path in photos or ()]
    describer = open_describer(store, settings) if demands else None
    library = describer.finder.retriever.library if describer else common.open_library(store, settings, link=False)
    if instance or texts:
        from rana_ros.language.lookup import Lookup  # A plain query would spend a fifth of its time on this import.

        lookup = Lookup(library, settings)
    for photo in pictures:
        if instance:
            _show(photo.name, [_match(*one) for one in lookup.by_photo(photo.image, count)], as_json)
        else:
            found = search(library, photo, lens, count)
            poses = [{"pose": one.pose and [round(value, 3) for value in one.pose]} for one in found]
            _show(
                photo.name,
                [_match(one.view, one.score) | pose for one, pose in zip(found, poses, strict=True)],
                as_json,
            )
    for text, name in zip(texts or (), names, strict=True):
        with common.progress() as stage:
            matches, remark = lookup.by_words(name, count, stage("looking for objects"))
        if remark:
            typer.echo(remark, err=True)
        _show(text, [_match(*one) for one in matches], as_json)
    if describer:
        current_tree(describer)
        for demand, words in zip(demands or (), wishes, strict=True):
            answer = describer.by_demand(words)
            views = [*answer.views, *(view for thing in answer.things for view in thing.views)][:count]
            score = answer.things[0].score if answer.things else 1.0
            common.tell(answer.reason)
            _show(demand, [_match(library.views[library.row(view)], score) for view in views], as_json)


def _match(view: "View", score: float) -> dict[str, Any]:
    return {"view": view.id, "source": view.source, "score": round(score, 4)}


def _show(name: str, matches: list[dict[str, Any]], as_json: bool) -> None:
    lines = [f"  {one['score']:.3f}  {one['view']}  {one['source'] or ''}" for one in matches]
    typer.echo(json.dumps({"query": name, "matches": matches}) if as_json else "\n".join([name, *lines]))
