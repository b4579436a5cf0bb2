import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import between, compose, invert, transform, wrap
from rana_ros.core.lattice import Lattice, Routes

poses = st.tuples(st.floats(-50, 50), st.floats(-50, 50), st.floats(-3.14, 3.14)).map(np.array)


def assert_same_pose(a, b):
    np.testing.assert_allclose([*(a - b)[:2], wrap(a[2] - b[2])], 0, atol=1e-9)


def test_left_is_positive():
    np.testing.assert_allclose(transform((1, 2, np.pi / 2), (3.0, 0.0)), (1, 5), atol=1e-12)


@given(poses, poses, poses)
def test_poses_form_a_group(a, b, c):
    assert_same_pose(compose(compose(a, b), c), compose(a, compose(b, c)))
    assert_same_pose(compose(a, invert(a)), np.zeros(3))
    assert_same_pose(compose(a, between(a, b)), b)


@given(st.floats(30, 120), st.floats(-30, 30), st.floats(0.2, 2))
def test_a_pixels_ray_projects_back_to_it(hfov_deg, pitch_deg, height_m):
    camera = Camera.from_hfov(640, 480, hfov_deg, height_m, pitch_deg).resized(8, 6)
    image = np.column_stack([camera.centre + 2.5 * camera.rays(), np.ones(48)]) @ camera.projection.T
    np.testing.assert_allclose(image[:, 2], 2.5, atol=1e-4)
    np.testing.assert_allclose(image[:, :2] / 2.5, np.indices((6, 8)).reshape(2, -1).T[:, ::-1], atol=1e-3)
    assert camera.hfov_deg == pytest.approx(hfov_deg)


def test_the_top_left_pixel_looks_up_and_left_and_pitch_looks_down():
    assert (Camera.from_hfov(3, 3, 90, 1).rays()[0] > 0).all()
    assert Camera.from_hfov(3, 3, 90, 1, 20).rays()[4, 2] < 0


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_open_ground_costs_about_the_straight_line(x, y):
    lattice = Lattice.around(np.zeros((1, 2)), 0.1, 2.2)
    straight = np.linalg.norm(lattice.points(lattice.cells((x, y))))
    assert straight - 1e-6 <= Routes(lattice, np.ones(lattice.shape)).to((0, 0)).cost((x, y)) <= 1.03 * straight + 1e-6


def test_no_path_jumps_a_wall_one_cell_thick():
    lattice = Lattice.around(np.zeros((1, 2)), 0.1, 1)
    cost = np.ones(lattice.shape)
    np.fill_diagonal(cost, np.inf)
    assert Routes(lattice, cost).to((-0.5, 0.5)).cost((0.5, -0.5)) == np.inf
