"""Habitat's episode files, and its metrics."""

import gzip
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Outcome
from sim_bridge.benchmark.datasets import goal_heading, read_dataset, write_dataset
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.metrics import Record, summarise
from sim_bridge.benchmark.runs import share_out
from sim_bridge.simulators.world import Spot

HM3D = "hm3d/val/00800-abc/abc.basis.glb"
VIEW_POINTS = [{"agent_state": {"position": [x, 3, -1], "rotation": [0, 0, 0, 1]}, "iou": math.nan} for x in (1, 2)]
CHAIR = {"position": [1, 3.4, -2], "object_id": 7, "object_category": "chair", "view_points": VIEW_POINTS}


def entry(number, scene="data/scene_datasets/gibson/Ames.glb", **changes):
    goals = [{"position": [4, 0.1, -5], "radius": None}]
    start = {"start_position": [1, 0.1, -2], "start_rotation": [0, -0.70711, 0, -0.70711]}
    return {"episode_id": number, "scene_id": scene, **start, "goals": goals, "shortest_paths": None, **changes}


def save(path, content):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(gzip.compress(json.dumps(content).encode()))
    return path


def test_a_folder_of_bare_lists_is_read_in_our_frame(tmp_path):
    save(tmp_path / "Ames.json.gz", [entry(0, info={"difficulty": "hard"}), entry(1)])
    save(tmp_path / "Bell.json.gz", [entry(0, "data/scene_datasets/gibson/Bell.glb")])
    (tmp_path / "._Ames.json.gz").write_bytes(b"\0\5\26\7")
    dataset = read_dataset(tmp_path)
    assert (dataset.task, [*dataset.episodes]) == ("image", ["gibson/Ames.glb", "gibson/Bell.glb"])
    first = dataset.episodes["gibson/Ames.glb"][0]
    assert (first.id, first.difficulty) == ("0", "hard")
    assert [*first.start.point, math.cos(first.start.yaw)] == pytest.approx([1, 2, 0.1, -1])
    assert first.goal == pytest.approx((4, 5, 3.44830 - 1.5 * math.pi, 0.1), abs=1e-5)


@pytest.mark.parametrize("named", ["val.json.gz", ""])
def test_a_split_takes_in_its_content_folder(tmp_path, named):
    save(tmp_path / "val.json.gz", {"episodes": [], "category_to_task_category_id": {"chair": 0}})
    episodes = [entry("9", HM3D, goals=[], object_category="chair")] * 2
    goals = {"abc.basis.glb_chair": [CHAIR, CHAIR]}
    save(tmp_path / "content" / "abc.json.gz", {"episodes": episodes, "goals_by_category": goals})
    dataset = read_dataset(tmp_path / named)
    assert (dataset.task, [(e.id, e.category) for e in dataset.episodes[HM3D]]) == (
        "object",
        [("0", "chair"), ("1", "chair")],
    )
    assert dataset.episodes[HM3D][0].view_points.tolist() == [[1, 1, 3], [2, 1, 3]] * 2


def test_an_instance_photo_has_its_own_camera(tmp_path):
    down = [-math.sin(math.radians(10)), 0, 0, math.cos(math.radians(10))]
    image = {"position": [1, 4.2, -1], "rotation": down, "hfov": 60, "image_dimensions": [480, 640]}
    episodes = [entry("0", HM3D, goals=[], goal_object_id="7", goal_image_id=1)]
    goals = {"abc_7": {**CHAIR, "image_goals": [{**image, "hfov": 100}, image]}}
    dataset = read_dataset(save(tmp_path / "val.json.gz", {"episodes": episodes, "goals": goals}))
    (episode,) = dataset.episodes[HM3D]
    camera = episode.camera
    assert (dataset.task, episode.category, camera.width, camera.height) == ("instance", "chair", 640, 480)
    assert (camera.hfov_deg, camera.mount_height_m, camera.mount_pitch_deg) == pytest.approx((60, 1.2, 20))
    assert episode.goal == pytest.approx((1, 1, math.pi / 2, 3))


def test_a_heading_is_the_same_in_every_process():
    code = "from sim_bridge.benchmark.datasets import goal_heading; print(goal_heading('a-b'))"
    other = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "5"})
    assert float(other) == goal_heading("a-b") != goal_heading("a-c")


@given(st.lists(st.floats(-3, 3), min_size=8, max_size=8))
def test_written_episodes_are_read_back(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "written.json.gz"
    write_dataset(path, {"a.glb": [Episode(Spot(*values[:4]), Spot(*values[4:]))]})
    (episode,) = read_dataset(path).episodes["a.glb"]
    assert [*episode.start, *episode.goal] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([], "no episodes"),
        ({"paths": []}, "episodes: Field required"),
        ([entry(3, start_position=[0, math.nan, 0])], "start_position"),
        ([entry(3, start_rotation=[0, 0, 0, 0])], "unit quaternion"),
        ([entry(3, goals=[])], "episode 3 has no usable goal"),
        ([entry(3), entry(4, goals=[CHAIR])], "image and object"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, words):
    with pytest.raises(RanaError, match=rf"val\.json\.gz.*{words}"):
        read_dataset(save(tmp_path / "val.json.gz", content))


def test_a_download_that_was_cut_short_is_named(tmp_path):
    path = save(tmp_path / "val.json.gz", [entry(0)])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(RanaError, match="cannot read"):
        read_dataset(path)


def test_a_missing_scene_is_named_before_any_work(rana, tmp_path):
    path = save(tmp_path / "val.json.gz", [entry(0, "here.glb"), entry(0)])
    (tmp_path / "here.glb").touch()
    result = rana("eval", "--dataset", path, "--out", tmp_path / "out")
    assert "1 of the 2 scenes" in result.stderr
    assert "gibson/Ames.glb" in result.stderr
    assert not (tmp_path / "out").exists()


def test_success_spl_and_soft_spl_are_habitats():
    def record(outcome, final_m, travelled_m, geodesic_m=4.0):
        facts = geodesic_m, final_m, travelled_m, 0, 0, 0, 1.0, Pose2(), None, [Pose2()]
        return Record("s", 0, outcome, *facts, success_m=0.2, difficulty="easy" if geodesic_m < 5 else "hard")

    cases = {
        (Outcome.ARRIVED, 0.1, 8): (1, 0.5, 0.4875),
        (Outcome.ARRIVED, 0.2, 3): (0, 0, 0.95),
        (Outcome.TIMED_OUT, 0.0, 5): (0, 0, 0.8),
        (Outcome.ARRIVED, 6.0, 2): (0, 0, 0),
        (Outcome.ARRIVED, 0.0, 0, 0.0): (1, 1, 1),
        (Outcome.ARRIVED, np.inf, 1, np.inf): (0, 0, 0),
    }
    records = [record(*case) for case in cases]
    np.testing.assert_allclose([(one.success, one.spl, one.soft_spl) for one in records], [*cases.values()])
    assert {name: part["success"] for name, part in summarise(records)["difficulties"].items()} == {
        "easy": 0.4,
        "hard": 0,
    }


def test_episodes_are_shared_evenly_among_scenes_of_any_size():
    jobs = share_out([("a", [None]), ("b", [None] * 5), ("c", [None] * 5)], 6)
    assert [(job.scene, job.number) for job in jobs] == [("a", 0), ("b", 0), ("b", 1), ("b", 2), ("c", 0), ("c", 1)]
