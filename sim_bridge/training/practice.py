"""The scenes in which one process trains an agent, and the record of its steps there."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rana_ros.core.architecture import STATE
from rana_ros.core.geometry import Array
from rana_ros.core.settings import Settings
from rana_ros.navigation.agent import Brain, Thought
from rana_ros.networks.agent import Agent
from rana_ros.networks.checkpoints import Checkpoint
from rana_ros.networks.export_agent import export_agent
from rana_ros.perception.vision import Vision
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.datasets import read_dataset
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.simulators.buildings import scene_names
from sim_bridge.training.agent_recipe import AgentRecipe
from sim_bridge.training.object_rehearsal import ObjectRehearsal
from sim_bridge.training.rehearsal import Rehearsal
from sim_bridge.training.run import Report, team, to_tensor

_CACHE_MB = 256


class Practice:
    """The agent drives through the code that runs on a robot. Its encoders are exported once, since they are frozen."""

    kept_pairs = 500_000

    def __init__(self, agent: Agent, recipe: AgentRecipe, settings: Settings, report: Report) -> None:
        worlds, models, self._settings = recipe.worlds, settings.models, settings
        self._listed = read_dataset(worlds.dataset).by_scene(worlds.scene_dir) if worlds.dataset else {}
        self._agent, self._worlds = agent, worlds
        vision, names = Vision(models), [*self._listed] or scene_names(worlds.scenes)
        with tempfile.TemporaryDirectory() as folder:
            export_agent(agent.cpu(), Checkpoint(agent.shape, {}), Path(folder), core=False)
            changes = {"agent": Path(folder), "cache_mb": _CACHE_MB if models.cache_mb is None else models.cache_mb}
            self.brain = Brain(models.model_copy(update=changes), vision, self._core, self.kept_pairs)
        # cuDNN gives a GRU's gradients only in training mode, which changes nothing else in it.
        agent.to(team().device).net.state_encoder.train()
        self._trials = []
        mine = range(team().rank % len(names), len(names), team().size)
        for done, number in enumerate(mine):
            report("recording and indexing stores", done, len(mine), {})
            conditions = Conditions(
                sim=recipe.sim,
                task=agent.shape.task,
                distance=(1.5, worlds.farthest_m),
                robot=worlds.robots[number % len(worlds.robots)],
                views=worlds.views,
            )
            self._trials.append(Trial(names[number], 0, conditions, vision))
            self._trials[-1].library.require_views()

    def _core(self, state: Array, **inputs: Array) -> list[Array]:
        with torch.inference_mode():
            batch = {name: to_tensor(value[None, None]) for name, value in inputs.items()}
            return [output[0, 0].cpu().numpy() for output in self._agent(batch, to_tensor(state[None]))]

    def trial(self, rng: np.random.Generator) -> Trial:
        return self._trials[rng.integers(len(self._trials))]

    def rehearse(self, rng: np.random.Generator) -> Rehearsal | ObjectRehearsal:
        trial = self.trial(rng)
        if self.brain.shape.task == "object":
            return ObjectRehearsal(trial, self.brain, self._settings, self._listed.get(trial.name, ()), rng)
        return Rehearsal(trial, self.brain, self._worlds, rng)


def to_steps(thoughts: Sequence[Thought], **columns: Any) -> Array:
    """One episode as rows: the core's inputs and state, the steps `left` in it, and any other columns."""
    values = {name: [thought.inputs[name] for thought in thoughts] for name in thoughts[0].inputs}
    values |= {"state": [thought.state for thought in thoughts], "left": [*range(len(thoughts), 0, -1)], **columns}
    steps = np.zeros(len(thoughts), [(name, np.float32, np.shape(rows[0])) for name, rows in values.items()])
    for name, rows in values.items():
        steps[name] = rows
    return steps


def sequences(steps: Array, starts: Array, length: int) -> dict[str, Tensor]:
    """Each column as (T, B, ...), from the rows `starts`, but `state` as (B, STATE). `valid` ends with an episode."""
    left = steps["left"][starts].astype(int)
    offsets = np.arange(min(length, left.max()))[:, None]
    rows = steps[starts + np.minimum(offsets, left - 1)]
    batch = {name: to_tensor(rows[name]) for name in rows.dtype.names or ()}
    return batch | {"state": batch["state"][0].reshape(-1, STATE), "valid": to_tensor(offsets < left).float()}
