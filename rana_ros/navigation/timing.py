"""How long a step takes on this computer, with no robot and no store at hand."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, Frame
from rana_ros.navigation.guide import Pace
from rana_ros.navigation.navigator import Navigator, load_brain
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store

_VIEWS, _STEPS = 8, 6
_CAMERA = Camera.from_hfov(640, 480, 70, 0.3)


def time_a_step(settings: Settings) -> tuple[float, str]:
    """The median in milliseconds, and the provider. The robot drives towards a wall of random colours."""
    vision, trail = Vision(settings.models), Trail("doctor")
    wall = cv2.resize(np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8), (1280, 960))

    def frame(step: float) -> Frame:
        top, left = round(21 * step), round(28 * step)
        image = cv2.resize(wall[top : 960 - top, left : 1280 - left], (_CAMERA.width, _CAMERA.height))
        return Frame(image, _CAMERA, Pose2(STEP_M * step))

    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), create=True)
        store.add_views(trail.view(frame(2 * step), 0.0) for step in range(_VIEWS))
        library = Library(store, vision)
        library.index_new()
        library.link_new()
        retriever, times_s = Retriever(library), []
        settings = settings.model_copy(update={"robot": settings.robot.model_copy(update={"shortcuts": True})})
        goal = PhotoGoal(retriever.picture(library.views[-1].id), vision, retriever)
        navigator = Navigator(goal, vision, retriever, settings, load_brain(settings, vision))
        for seen in (frame(step + 0.5) for step in range(_STEPS)):
            started_s = time.perf_counter()
            navigator.move(seen.odom)
            navigator.look(seen)
            navigator.decide(seen.odom, Pace(settled=False, patient=True))
            times_s.append(time.perf_counter() - started_s)
    return 1000 * float(np.median(times_s)), vision.provider
