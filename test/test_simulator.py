import numpy as np
import pytest

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, length
from rana_ros.core.values import Outcome
from sim_bridge.benchmark.comparison import differences, require_same
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.metrics import Record, summarise
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.changes import changed
from sim_bridge.simulators.expert import drive
from sim_bridge.simulators.furniture import catalogue
from sim_bridge.simulators.robots import ROBOTS, Odometry
from sim_bridge.simulators.simulator import Simulator


@pytest.mark.parametrize(("motion", "sigmas"), [((0.25, 0), (0.01, 0.005)), ((0, np.radians(10)), (0, 0.00524))])
def test_odometry_is_as_noisy_as_the_protocol_says(motion, sigmas):
    rng, ends = np.random.default_rng(0), []
    for _ in range(1500):
        odometry = Odometry(rng)
        odometry.add(*motion)
        ends.append(odometry.pose)
    np.testing.assert_allclose(np.std(ends, axis=0)[::2], sigmas, rtol=0.06)


@pytest.mark.parametrize("name", ["house:1", "house:2", "house:3", "office:1"])
def test_a_building_is_furnished_and_can_be_driven_through(name):
    scene, rng = load_scene(name), np.random.default_rng(0)
    assert len({thing.category for thing in scene.things} & set(catalogue())) > 10
    simulator = Simulator(scene, ROBOTS["turtlebot"])
    episode = random_episode(simulator.world, rng)
    simulator.place(episode.start, rng)
    for action in drive(simulator, episode.goal):
        simulator.act(action)
    assert length(np.subtract(simulator.pose, episode.goal.pose)) < 0.5
    assert simulator.collisions == 0
    assert simulator.travelled_m < 1.15 * episode.distance_m(simulator.world, episode.start)


def test_a_seed_always_gives_the_same_house():
    np.testing.assert_array_equal(load_scene("house:5").triangles(), load_scene("house:5").triangles())
    assert load_scene("house:5").things != load_scene("house:6").things


def test_a_changed_house_has_a_fifth_of_its_furniture_elsewhere():
    before = load_scene("house:2")
    after = changed(before, np.random.default_rng(0))
    standing = [(a, b) for a, b in zip(before.things, after.things, strict=True) if not a.lift_m]
    moved = [b for a, b in standing if a.pose != b.pose]
    assert len(moved) == round(len(standing) / 5)
    for thing in moved:
        assert length(after.surfaces[thing.surfaces[0]].triangles.mean((0, 1)) - thing.pose) < max(thing.size_m)


def test_the_figures_follow_the_protocol():
    def record(outcome, final_m, travelled_m):
        return Record("s", 0, outcome, 4.0, final_m, travelled_m, 1, 0, 0, 10.0, Pose2(), None, [Pose2()])

    arrivals = [record(Outcome.ARRIVED, 0.9, 8), record(Outcome.ARRIVED, 0.5, 3.6), record(Outcome.ARRIVED, 1.1, 4)]
    summary = summarise([*arrivals, record(Outcome.TIMED_OUT, 0.1, 4)])
    assert (summary["success"], summary["spl"], summary["false_arrivals"]) == (0.5, 0.375, 0.25)
    assert summary["success_interval"] == pytest.approx([0.15, 0.85], abs=0.001)


def test_two_runs_are_compared_episode_by_episode():
    records = [Record("s", 0, Outcome.ARRIVED, 4, 0, 4, n, 0, 0, 1, Pose2(n), None, [Pose2()]) for n in (1, 12, 23)]
    alike = {"success": True, "spl": 1, "steps": 0, "goal": Pose2(1), "path": [Pose2()]}
    others = [{**alike, "collisions": n} for n in (0, 10, 20)]
    gain = differences(records, others)["collisions"]
    assert [gain["mean"], *gain["interval"]] == pytest.approx([2, -0.484, 4.484], abs=1e-3)
    require_same(records[0], 0, others)
    with pytest.raises(RanaError, match="other episodes"):
        require_same(records[1], 1, others)
