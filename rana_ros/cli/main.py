"""The `rana` command. Each verb imports what it needs when it runs, so that `--help` is quick."""

import os
import sys
from importlib.metadata import entry_points

import typer

from rana_ros.cli import describe, doctor, export, go, ingest, instructions, place, query, record, report, stop, store
from rana_ros.core.errors import RanaError

_EXTRAS = {
    "onnxruntime": "cpu",
    **dict.fromkeys(("embreex", "psutil", "tensorboard", "trimesh"), "sim"),
    **dict.fromkeys(("torch", "transformers", "onnx", "onnxscript"), "export"),
    "open_clip": "clip",
    "openai": "llm",
}


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Drive a robot to a photo, an object or a spoken wish, using pictures that it stored earlier.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in (doctor, ingest, query, go, stop, record, place, store, report, describe, instructions, export):
        app.add_typer(module.app)
    for verb in entry_points(group="rana.verbs"):
        app.add_typer(verb.load())
    return app


def main() -> None:
    # Or OpenCV and FFmpeg print lines of their own about a bad file. OpenCV reads its level on import.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        make_app()()
    except (RanaError, OSError) as error:
        sys.exit(f"rana: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        sys.exit(f"rana: this needs {error.name}: in the checkout, run `pip install '.[{_EXTRAS[error.name]}]'`")
