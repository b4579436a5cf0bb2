import shutil

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, between, compose, invert, length, transform
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.alignment import Matches, align
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision


@given(st.integers(0, 2**31))
def test_the_pose_is_found_despite_rough_depths_and_two_fifths_wrong_matches(seed):
    rng = np.random.default_rng(seed)
    pose, a = rng.uniform([-1, -1, -0.6], [1, 1, 0.6]), rng.uniform([2, -2, -1], [5, 2, 1], (100, 3))
    b = transform(invert(pose), a) - [0, 0, 0.5]
    b[:40] = rng.permutation(b[:40])
    sights = np.stack([a, b])[:, None] * rng.normal(1, 0.06, (2, 1, 100, 1))
    found = align(
        Matches(sights, np.full((2, 1, 100), 0.06), np.full((1, 100), 0.01), np.ones((1, 100)), np.array([0.5]))
    )
    error = between(pose, found.poses[0])
    assert length(error) < 0.1
    assert abs(error[2]) < 0.03


@pytest.mark.parametrize("other", [Camera.from_hfov(224, 224, 90, 1.25), Camera.from_hfov(320, 240, 65, 0.8, 8)])
def test_nearby_views_give_their_relative_pose(simulator, vision, other):
    rng, camera, errors = np.random.default_rng(0), simulator.robot.camera, []
    while len(errors) < 15:
        a, motion = simulator.floor.random_pose(rng), rng.uniform([0.2, -0.3, -0.25], [0.7, 0.3, 0.25])
        b = type(a).of(compose(a, motion))
        if simulator.floor.is_free(np.array(b)) and simulator.floor.advance(a, 1.5) == 1.5:
            pair = (
                [vision.encode(simulator.photo(a), camera)],
                [vision.encode(simulator.world.renderer.colour(other, b), other)],
            )
            errors.append(np.abs(between(motion, vision.compare(*pair)[0].pose)))
    assert (np.median(errors, axis=0) < [0.12, 0.12, 0.04]).all()


def test_features_survive_being_sent(simulator, vision):
    made = vision.encode(simulator.photo(simulator.floor.random_pose(np.random.default_rng(0))), simulator.robot.camera)
    (same,) = vision.compare([made], [Features.from_bytes(made.camera, made.to_bytes())])
    assert np.abs(same.pose).max() < 0.03
    assert same.confidence > 0.9


def test_a_black_picture_matches_nothing_with_confidence(simulator, vision):
    black = vision.encode(np.zeros((224, 224, 3), np.uint8), simulator.robot.camera)
    (seen,) = vision.compare([black], [black])
    assert np.isfinite(seen.pose).all()
    assert seen.confidence < 0.3


def test_a_damaged_model_is_refused(tmp_path):
    head = shutil.copytree(ModelSettings().head, tmp_path / "head")
    (head / "judge.onnx").write_bytes(b"other")
    with pytest.raises(RanaError, match="does not match its checksum"):
        Vision(ModelSettings(head=head))


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA is here")
def test_a_missing_gpu_is_an_error_and_not_a_slow_cpu():
    with pytest.raises(RanaError, match="CUDAExecutionProvider"):
        Vision(ModelSettings(provider="cuda"))


def test_a_turn_on_the_spot_is_no_motion_for_a_camera_far_off_centre(simulator, vision):
    camera, pose = Camera.from_hfov(224, 224, 90, 1.25, 0.0, 0.5, 0.1), Pose2(3, 3.75, 0)
    first, second = (
        vision.encode(simulator.world.renderer.colour(camera, pose._replace(yaw=yaw)), camera) for yaw in (-0.25, 0.25)
    )
    (seen,) = vision.compare([first], [second])
    np.testing.assert_allclose(seen.pose, (0, 0, 0.5), atol=0.1)
