import numpy as np
import pytest
import torch

from rana_ros.core.settings import ModelSettings
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.vision import Vision
from sim_bridge.training import lift
from sim_bridge.training.labels import true_matches
from sim_bridge.training.views import Studio, grouped_views

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def building(tmp_path_factory):
    path = tmp_path_factory.mktemp("views") / "0.npy"
    np.save(path, grouped_views(Studio(0, Encoder(ModelSettings())), 4))
    return path


def test_matched_patches_have_the_same_colour(building):
    views = np.load(building)
    sources = np.arange(0, len(views), 8)
    cells, seen = true_matches(views, sources, sources + 1)
    colours = views["tokens"][..., -12:].astype(float)
    matched = colours[sources[:, None] + 1, np.rint(cells).astype(int) @ [1, 16]]
    assert seen.mean() > 0.1
    assert (
        np.abs(colours[sources] - matched)[seen].mean()
        < 0.7 * np.abs(colours[sources] - colours[sources + 1])[seen].mean()
    )


def test_training_learns_and_resumes_exactly(building, tmp_path, monkeypatch):
    monkeypatch.setattr(lift, "SAVE_EVERY", 10)
    losses = []
    whole = lift.train_lift(
        [building], tmp_path / "whole.pt", 14, 0, lambda step, figures: losses.append(figures["loss"])
    )
    assert np.mean(losses[-3:]) < 0.8 * np.mean(losses[:3])

    def interrupt(step, figures):
        if step == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lift.train_lift([building], tmp_path / "cut.pt", 14, 0, interrupt)
    steps = []
    resumed = lift.train_lift([building], tmp_path / "cut.pt", 14, 0, lambda step, figures: steps.append(step))
    assert steps == [11, 12, 13, 14]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_the_command_writes_a_bundle_that_runs(rana, tmp_path, simulator):
    sizes = "--buildings", 1, "--judge-buildings", 1, "--groups", 4, "--steps", 2, "--judge-steps", 2
    assert rana("train", "binocular", *sizes, "--work", tmp_path, "--out", tmp_path / "head").returncode == 0
    vision = Vision(ModelSettings(head=tmp_path / "head"))
    features = [vision.encode(simulator.frame().image, simulator.robot.camera)] * 5
    assert [np.isfinite(one.pose).all() for one in vision.compare(features, features)] == [True] * 5
    assert b"site-packages" not in (tmp_path / "head" / "lift.onnx").read_bytes()
