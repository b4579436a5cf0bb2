"""The agent's stages of training, at the smallest sizes at which they show what they do."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_networks import SMALL

from rana_ros.core.architecture import Architecture, CrocoShape
from rana_ros.core.bundle import Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_settings
from rana_ros.core.settings import ModelSettings, Settings, make_model
from rana_ros.networks.agent import Agent
from rana_ros.networks.checkpoints import Checkpoint, read_checkpoint
from sim_bridge.training.agent_recipe import AgentRecipe, Ppo, Worlds
from sim_bridge.training.ppo import advantages, drive_episode, ppo_losses
from sim_bridge.training.practice import Practice, sequences
from sim_bridge.training.stages import train_stage

WORLD = {"worlds.scenes": "house:1000", "worlds.views": 60, "worlds.max_steps": 60, "worlds.robots": "paper"}
RANA = Path(sys.executable).with_name("rana")
# torchrun's own store would listen on every address. It shares this one instead, which keeps to loopback.
TORCHRUN = """
import socket, sys, torch.distributed.run
listener = socket.create_server(("127.0.0.1", 0))
address, port = listener.getsockname()
store = torch.distributed.TCPStore(address, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
torch.distributed.run.main(["--master-addr", address, "--master-port", str(port), *sys.argv[1:]])
"""


def changes(values):
    return [part for name, value in values.items() for part in ("--change", f"{name}={value}")]


def curve(out, name):
    return [event.value for event in EventAccumulator(str(out / "work")).Reload().Scalars(name)]


def train(stage, out, values, start=None):
    return train_stage(stage, make_model(AgentRecipe, values), start, Settings(), out, lambda *_: None)


@pytest.fixture(scope="module")
def practice():
    torch.manual_seed(0)
    agent = Agent(Architecture(fusion="gumbel")).eval()
    torch.nn.init.normal_(agent.action_distribution["linear"].weight, std=0.1)
    agent.action_distribution["linear"].bias.data[0] = -4
    worlds = Worlds(scenes="house:1000", views=60, random_context=0.3, wrong_context=0.3)
    return agent, Practice(agent, AgentRecipe(worlds=worlds), Settings(), lambda *_: None)


@pytest.mark.parametrize("name", ["agent", "paper"])
def test_the_recipes_are_the_papers_and_the_shipped_agents(name):
    recipe = make_model(AgentRecipe, read_settings(ROOT / "config" / f"{name}.yaml"))
    if name == "paper":
        assert recipe.ppo.rounds * recipe.ppo.steps == pytest.approx(200e6, rel=1e-4)
    else:
        history = Bundle(ModelSettings().agent, "").manifest.training["history"]
        assert [entry["stage"] for entry in history] == ["monocular", "imitation"]
        for entry in history:
            used = AgentRecipe.model_validate(entry["recipe"])
            assert all(getattr(used, section) == getattr(recipe, section) for section in entry["recipe"])


def test_a_croco_that_was_never_trained_is_not_frozen_and_driven(tmp_path):
    with pytest.raises(RanaError, match="rana train croco"):
        train("ppo", tmp_path, {"agent.binocular": "tiny"})


@pytest.mark.parametrize("seed", range(5))
def test_the_teacher_arrives_untouched_and_earns_the_papers_reward(practice, seed):
    rehearsal = practice[1].rehearse(np.random.default_rng(seed))
    geodesic_m, earned = rehearsal.left_m, 0
    while not (advice := rehearsal.think()[1]).stop and rehearsal.steps < 150:
        earned += rehearsal.act(advice.motion)
    assert advice.stop
    assert practice[1].trial(np.random.default_rng(0)).simulator.collisions == 0
    expected = 10 + geodesic_m - rehearsal.left_m - 0.01 * (rehearsal.steps + 1)
    assert earned + rehearsal.stop() == pytest.approx(expected)


def test_some_episodes_have_random_context_and_some_a_doubtful_one(practice):
    firsts = [practice[1].rehearse(np.random.default_rng(seed)).think()[0] for seed in range(16)]
    confidences = np.array([thought.inputs["waypoints"][0, 2] for thought in firsts])
    assert set(np.digitize(confidences, [1e-6, 0.4])) == {0, 1, 2}


def test_ppo_meets_the_choices_that_it_made_while_driving(practice):
    agent, rng = practice[0], np.random.default_rng(0)
    steps = drive_episode(practice[1].rehearse(rng), rng, 20, Ppo())
    batch = sequences(steps, np.arange(0, len(steps), 8), 8)
    assert batch["valid"].sum() == len(steps) > 8
    plan = Ppo(value_weight=0, entropy_weight=0)
    assert ppo_losses(agent, batch, plan, 0.2)["loss"].item() == pytest.approx(-steps["advantage"].mean(), abs=1e-4)


@given(st.integers(0, 1000), st.floats(0.5, 1))
def test_advantages_without_bias_are_returns_less_values(seed, discount):
    rewards, values = np.split(np.random.default_rng(seed).normal(size=13), [6])
    returns = [np.append(rewards[t:], values[-1]) @ discount ** np.arange(7 - t) for t in range(6)]
    np.testing.assert_allclose(advantages(rewards, values, discount, 1), returns - values[:-1], atol=1e-9)


@pytest.mark.slow
def test_imitation_learns_and_a_killed_run_ends_as_a_whole_one_does(tmp_path):
    sizes = {"rounds": 3, "steps": 100, "updates": 12, "mission_rounds": 1, "mission_steps": 1}
    values = WORLD | {"worlds.max_steps": 30} | {f"imitation.{name}": value for name, value in sizes.items()}
    shipped = read_settings(ROOT / "config" / "agent.yaml")
    train("imitation", tmp_path / "whole", shipped | values)
    losses = curve(tmp_path / "whole", "imitation/loss")
    assert losses[2] < 0.7 * losses[0]

    with subprocess.Popen([RANA, "train", "imitation", "--out", tmp_path / "cut", *changes(values)]) as process:
        while not (tmp_path / "cut" / "work" / "steps-2-0.npy").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        process.kill()
    with pytest.raises(RanaError, match="another recipe"):
        train("imitation", tmp_path / "cut", shipped | values | {"seed": 1})
    train("imitation", tmp_path / "cut", shipped | values)
    whole, cut = (read_checkpoint(tmp_path / name / "agent.pt").tensors for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole)
    assert curve(tmp_path / "cut", "imitation/loss") == pytest.approx(losses)


@pytest.mark.slow
def test_two_processes_under_torchrun_share_their_gradients(tmp_path, monkeypatch):
    values = WORLD | {"ppo.rounds": 2, "ppo.steps": 30, "ppo.epochs": 1}
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = ["--nproc-per-node", "2", "--no-python", RANA, "train", "ppo", "--out", tmp_path / "two"]
    result = subprocess.run(
        [sys.executable, "-c", TORCHRUN, *command, *changes(values)], capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr
    two, one = read_checkpoint(tmp_path / "two" / "agent.pt"), train("ppo", tmp_path / "one", values)
    assert two.history[-1]["processes"] == 2
    assert len(curve(tmp_path / "two", "ppo/return")) == 2
    # The first process drives the same first round alone and in company, so any difference came from the second.
    assert (two.tensors["critic.fc.weight"] - one.tensors["critic.fc.weight"]).abs().max() > 1e-5


def test_the_resnet_learns_free_space(tmp_path):
    values = {"pretraining.buildings": 1, "pretraining.groups": 2, "pretraining.steps": 30, "pretraining.batch": 1}
    result, losses = train("monocular", tmp_path, values), curve(tmp_path, "monocular/loss")
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:5])
    assert {name.split(".")[1] for name in result.tensors} == {"monocular_encoder"}


@pytest.mark.slow
def test_croco_learns_pose_through_adapters_alone_and_then_takes_ppo(tmp_path):
    shape = Architecture(binocular=CrocoShape(**SMALL), camera_px=64, context="none")
    start = Checkpoint(shape, Agent(shape).state_dict(), "some licence")
    start.save(tmp_path / "agent.pt")
    values = {"agent.adapters": 8, "pretraining.buildings": 1, "pretraining.groups": 1, "pretraining.steps": 60}
    result = train("croco", tmp_path / "pose", values | {"pretraining.batch": 1}, tmp_path)
    losses = curve(tmp_path / "pose", "croco/loss")
    assert losses[-1] < 0.7 * losses[0]
    changed = {name for name, tensor in start.tensors.items() if not torch.equal(tensor, result.tensors[name])}
    assert changed == {"net.binocular_encoder.head.proj.weight", "net.binocular_encoder.head.proj.bias"}
    values = WORLD | {"agent.context": "dynamic", "ppo.rounds": 1, "ppo.steps": 20}
    final = train("ppo", tmp_path / "ppo", values, tmp_path / "pose")
    assert (final.licence, [entry["stage"] for entry in final.history]) == ("some licence", ["croco", "ppo"])
