import json
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from PIL import Image

from rana_ros.core.bundle import sha256
from rana_ros.core.settings import ModelSettings, make_settings
from rana_ros.core.values import Action
from rana_ros.language.indexes import detection_index
from rana_ros.language.models import WordModels
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.gallery import unwatched
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store
from sim_bridge.benchmark.failures import Truth
from sim_bridge.fleet.server import Server, find_programs
from sim_bridge.processes import private_network
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.expert import tour
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

os.environ.update(private_network())
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
HOUSE = "house:9000"


def until(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party test data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def rana():
    """Runs the installed command as a user would."""

    def run(*arguments, timeout=400, **environment):
        command = [Path(sys.executable).with_name("rana"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=timeout)

    return run


@pytest.fixture(scope="session")
def server():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with Server() as started:
        yield started


@pytest.fixture(scope="session")
def habitat():
    if not (os.environ.get("RANA_HABITAT_PYTHON") or find_spec("habitat_sim")):
        pytest.skip("habitat-sim is not installed, and RANA_HABITAT_PYTHON is not set")
    return "habitat"


@pytest.fixture(scope="session")
def vision():
    return Vision(ModelSettings())


@pytest.fixture(scope="session")
def brain(vision):
    return Brain(ModelSettings(), vision)


@pytest.fixture(scope="session")
def debit_file(tmp_path_factory):
    """DEBiT-tiny in the official layout, with made-up weights."""
    import debit  # Here, so that the tests of the core need no PyTorch.
    import torch

    path = tmp_path_factory.mktemp("debit") / "debit_tiny.pth"
    torch.save({"state_dict": debit.state_dict("tiny"), "extra_state": {"step": 1}}, path)
    return path


@pytest.fixture(scope="session")
def robot_settings():
    return make_settings(ROBOTS["paper"].settings())


@pytest.fixture(scope="session")
def simulator():
    return Simulator(load_scene(HOUSE), ROBOTS["paper"])


@pytest.fixture(scope="session")
def toured(request, simulator, vision):
    """Retrieval over a tour of a validation house, and the views' true poses. Test processes share it."""
    folders = "rana_ros/camera", "rana_ros/perception", "rana_ros/retrieval", "rana_ros/store", "sim_bridge/simulators"
    sources = sorted(path for name in folders for path in (ROOT / name).rglob("*.py"))
    key = sha256(b"".join(map(Path.read_bytes, [*sources, Path(__file__)])) + vision.checksum.encode())[:16]
    folder = request.config.cache.mkdir("toured")
    with FileLock(folder / "lock"):
        if not (folder / f"{key}.json").exists():
            shutil.rmtree(folder / "store", ignore_errors=True)
            for earlier in folder.glob("*.json"):
                earlier.unlink()
            (folder / f"{key}.json").write_text(
                json.dumps(record_tour(simulator, Store(folder / "store", create=True)))
            )
        library = Library(Store(folder / "store"), vision)
        library.index_new()
        library.link_new()
    spots = json.loads((folder / f"{key}.json").read_text())
    return Retriever(library), Truth({view: Spot(*spot) for view, spot in spots.items()})


@pytest.fixture(scope="session")
def detected(request, toured):
    """`toured`, once one of the test processes has indexed its objects for all."""
    with FileLock(request.config.cache.mkdir("toured") / "objects.lock"):
        detection_index(toured[0].library, WordModels(ModelSettings()).detector).complete(unwatched)
    return toured


def record_tour(simulator, store):
    rng, trail, taken = np.random.default_rng(0), Trail("test"), []
    simulator.place(simulator.floor.random_pose(rng), rng)
    for number, (action, _) in enumerate(tour(simulator)):
        simulator.act(action)
        if action.value.x or number % 2:
            taken.append((trail.view(simulator.frame(), 0.0), simulator.spot))
    store.add_views(view for view, _ in taken)
    return {view.id: spot for (view, _), spot in taken}


@pytest.fixture
def mission(toured, vision, robot_settings, brain):
    def run(world, start, photo, meddle=lambda navigator: None, settings=robot_settings, brain=brain):
        world.place(start, np.random.default_rng(0))
        goal = PhotoGoal(Picture(photo, vision.encode(photo, world.robot.camera)), vision, toured[0])
        navigator = Navigator(goal, vision, toured[0], settings, brain)
        while isinstance(decision := navigator.step(world.frame()), Action):
            world.act(decision)
            meddle(navigator)
        return decision.outcome, navigator

    return run


@pytest.fixture
def photos(simulator, tmp_path):
    """A folder of twelve different pictures, 1.png to 12.png."""
    folder, rng = tmp_path / "photos", np.random.default_rng(1)
    folder.mkdir()
    for number in range(1, 13):
        Image.fromarray(simulator.photo(simulator.floor.random_pose(rng))).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def drive(toured, vision, robot_settings, brain):
    def run(world, start, goal):
        world.place(start, np.random.default_rng(0))
        navigator = Navigator(goal, vision, toured[0], robot_settings, brain)
        while isinstance(decision := navigator.step(world.frame()), Action):
            world.act(decision)
        return decision, navigator.journal.steps

    return run
