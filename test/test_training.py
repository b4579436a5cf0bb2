import numpy as np
import pytest
import torch

from rana_ros.core.camera import Camera
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.vision import Vision
from sim_bridge.training import lift
from sim_bridge.training.labels import true_matches
from sim_bridge.training.views import Buildings, Studio, grouped_views

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def building(tmp_path_factory):
    path = tmp_path_factory.mktemp("views") / "0.npy"
    np.save(path, grouped_views(Studio(0, Buildings(), Encoder(ModelSettings())), 4))
    return path


def test_true_matches_follow_a_turn_of_the_camera():
    studio, camera = Studio(0, Buildings(), Encoder(ModelSettings())), Camera.from_hfov(224, 224, 90, 1.2)
    pose = studio.floors[0].random_pose(np.random.default_rng(0))
    views = np.concatenate([studio.view(0, camera, pose._replace(yaw=pose.yaw + turn), 0, 0) for turn in (0, 0.5)])
    (cells,), (seen,) = true_matches(views, np.array([0]), np.array([1]))
    columns = 7.5 - 8 * np.tan(np.arctan((7.5 - np.arange(256) % 16) / 8) - 0.5)
    np.testing.assert_allclose(cells[seen, 0], np.minimum(columns[seen], 15), atol=0.01)
    assert not seen[columns > 15.5].any()
    assert seen[(columns < 15) & (np.abs(np.arange(256) // 16 - 7.5) < 4)].mean() > 0.8


def test_training_learns_and_resumes_exactly(building, tmp_path, monkeypatch):
    monkeypatch.setattr(lift, "SAVE_EVERY", 10)
    losses = []
    whole = lift.train_lift([building], tmp_path / "whole", 14, 0, lambda *news: losses.append(news[3]["loss"]))
    assert np.mean(losses[-3:]) < 0.8 * np.mean(losses[:3])

    def interrupt(stage, step, total, figures):
        if step == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lift.train_lift([building], tmp_path / "cut", 14, 0, interrupt)
    steps = []
    resumed = lift.train_lift([building], tmp_path / "cut", 14, 0, lambda *news: steps.append(news[1]))
    assert steps == [11, 12, 13, 14]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


@pytest.mark.slow
def test_the_command_writes_a_bundle_that_runs(rana, tmp_path, simulator):
    sizes = "--buildings", 1, "--judge-buildings", 1, "--groups", 4, "--steps", 2, "--judge-steps", 2
    assert rana("train", "binocular", *sizes, "--work", tmp_path, "--out", tmp_path / "head").returncode == 0
    vision = Vision(ModelSettings(head=tmp_path / "head"))
    features = [vision.encode(simulator.frame().image, simulator.robot.camera)] * 5
    assert [np.isfinite(one.pose).all() for one in vision.compare(features, features)] == [True] * 5
    assert b"site-packages" not in (tmp_path / "head" / "lift.onnx").read_bytes()
