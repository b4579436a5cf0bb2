"""`rana eval` as a long job, and under the paper's protocol."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from rana_ros.core.geometry import Pose2, length, wrap
from rana_ros.core.settings import ModelSettings, make_settings
from rana_ros.core.values import Outcome
from rana_ros.navigation.agent import Brain
from rana_ros.networks.checkpoints import read_checkpoint
from rana_ros.networks.export_agent import export_agent
from sim_bridge.benchmark.conditions import PRESETS, Conditions, load_conditions
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.oracles import Rendered, pose_graph

SMALL = ["--scene", "house:9000", "--views", 40, "--max-steps", 12, "--json"]


def episodes_in(folder):
    found = [json.loads(path.read_text()) for path in sorted(folder.glob("episode_*.json"))]
    return [{name: value for name, value in one.items() if name != "step_ms"} for one in found]


@pytest.mark.slow
def test_a_killed_parallel_run_resumes_and_gives_what_one_process_gives(rana, tmp_path):
    killed, options = tmp_path / "killed", [*SMALL, "--episodes", 6]
    command = [Path(sys.executable).with_name("rana"), "eval", *map(str, options), "--jobs", "2", "--out", killed]
    with subprocess.Popen(command) as process:
        while len(list(killed.glob("episode_*.json"))) < 2:
            assert process.poll() is None
            time.sleep(0.02)
        children = psutil.Process(process.pid).children()
        process.kill()
    psutil.wait_procs(children, 10, lambda child: None)
    assert all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children)
    first = (killed / "episode_0000.json").stat().st_mtime_ns
    assert "unfinished run" in rana("eval", *options, "--seed", 1, "--out", killed).stderr
    assert "Resuming" in rana("eval", *options, "--out", killed).stderr
    assert (killed / "episode_0000.json").stat().st_mtime_ns == first
    whole = rana("eval", *options, "--out", tmp_path / "whole", "--video")
    assert json.loads(whole.stdout)["episodes"] == 6
    assert episodes_in(killed) == episodes_in(tmp_path / "whole")
    video = cv2.VideoCapture(str(tmp_path / "whole" / "videos" / "episode_0000.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == len(episodes_in(killed)[0]["path"])
    assert video.read()[1].std() > 30


@pytest.mark.slow
def test_exported_episodes_are_those_of_the_seed(rana, tmp_path):
    assert rana("sim", "export", "--scene", "house:9000", "--episodes", 2, "--out", tmp_path / "set").returncode == 0
    rana("eval", *SMALL, "--episodes", 2, "--out", tmp_path / "drawn")
    result = rana("eval", *SMALL[2:], "--dataset", tmp_path / "set", "--against", tmp_path / "drawn")
    assert json.loads(result.stdout)["episodes"] == 2, result.stderr


@pytest.fixture(scope="module")
def rana_t(debit_file, tmp_path_factory):
    checkpoint, folder = read_checkpoint(debit_file), tmp_path_factory.mktemp("rana_t")
    export_agent(checkpoint.agent(checkpoint.shape.model_copy(update={"context": "dynamic"}))[0], checkpoint, folder)
    return folder


def test_a_preset_sweeps_the_context_size_and_reports_by_difficulty(rana, rana_t):
    options = *SMALL, "--preset", "imagenav", "--sim", "embedded", "--episodes", 1
    assert "has no routes" in rana("eval", *options).stderr
    result = rana("eval", *options, "--set", f"models.agent={rana_t}", "--sweep", "context.size=2,8")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["sweep"] for line in lines] == [{"context.size": "2"}, {"context.size": "8"}], result.stderr
    assert [part["episodes"] for part in lines[0]["difficulties"].values()] == [1]


@pytest.mark.parametrize("oracle", [None, "pose_graph", "panorama", "path"])
def test_the_papers_agent_is_on_its_own(vision, rana_t, oracle):
    trial = Trial("house:9000", 0, Conditions(protocol="paper", views=40, oracle=oracle), vision)
    settings, brain = make_settings({"mission.max_steps": 3}), Brain(ModelSettings(agent=rana_t), vision)
    frame, core, seen = trial.simulator.frame, brain.core, []
    trial.simulator.frame = lambda: replace(frame(), odom=Pose2(*[np.nan] * 3))

    def run(logits):
        brain.core = lambda **inputs: (seen.append(inputs), (np.array(logits, float), *core(**inputs)[1:]))[1]
        return trial.run(0, settings, brain)

    stopped, walked = run([100, 0, 0, 0]), run([0, 100, 0, 0])
    assert (stopped.steps, stopped.false_arrival, walked.steps, walked.outcome) == (0, True, 3, Outcome.TIMED_OUT)
    assert all(np.isfinite(one["items"]).all() and one["items"].any(1).all() for one in seen)


def test_the_oracles_show_the_goal_all_round_and_the_way_there(simulator, vision):
    episode = random_episode(simulator.world, np.random.default_rng(0), 4)
    simulator.place(episode.start, np.random.default_rng(0))
    around, along = (Rendered(simulator, vision, episode.goal, 8, path) for path in (False, True))
    yaws = [around.spots[view].yaw for view in around.views(None, [])]
    assert wrap(np.diff(yaws)) == pytest.approx([-np.pi / 4] * 7)
    spots = [along.spots[view] for view in along.views(None, [])]
    assert length(spots[0].point - episode.start.point) < 0.1
    assert (np.diff([episode.distance_m(simulator.world, spot) for spot in spots]) < -0.3).all()
    assert pose_graph(np.array([[0, 0, 0], [0.9, 0, 0], [0, 0, 2.5]])).toarray().tolist() == [
        [0, 1, 0],
        [1, 0, 0],
        [0] * 3,
    ]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_the_papers_protocol(preset):
    conditions = load_conditions(preset, {"views": None})
    assert (conditions.protocol, conditions.sim, conditions.success_m) == ("paper", "habitat", conditions.reach_m)
    assert (conditions.max_steps, conditions.robot) == ((500, "locobot") if "trained" in preset else (1000, "paper"))


def test_an_agent_that_gets_no_route_is_not_said_to_have_misplaced_the_goal(rana):
    result = rana("eval", *SMALL, "--episodes", 1, "--policy", "agent", "--context", "random")
    assert json.loads(result.stdout)["causes"] == {"timed out": 1}


@pytest.mark.slow
def test_the_bench_grows_a_store_and_times_it_against_the_recorded_one(rana):
    names = "ingest.command", "context.dynamic"
    result = rana("bench", *names, "--scene", "house:9000", "--views", 40, "--views", 150, "--json")
    lines = {(one["name"], one["views"]): one for one in map(json.loads, result.stdout.splitlines())}
    assert {(name, views) for name in names for views in (40, 150)} == {*lines}, result.stderr
    assert lines["ingest.command", 150]["baseline_ms"] == lines["ingest.command", 40]["ms"]
    assert lines["context.dynamic", 150]["paths_as_short"] == 1


@pytest.mark.slow
def test_the_bench_times_a_demand_on_the_tree_that_it_timed_building(rana):
    result = rana("bench", "describe", "find.demand", "--scene", "house:9000", "--views", 40, "--json")
    lines = [*map(json.loads, result.stdout.splitlines())]
    assert [one["name"] for one in lines] == ["describe", "find.demand"], result.stderr
    assert 0 < lines[1]["found"] <= lines[1]["asked"]
