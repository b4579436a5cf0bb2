"""A step of imitation, with its share of the updates, against the same loop with no features kept."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from rana_ros.core.settings import Settings
from rana_ros.networks.agent import Agent
from rana_ros.perception.features import Features
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.speed.measuring import Result, peak_mb
from sim_bridge.speed.workload import Workload
from sim_bridge.training.agent_recipe import AgentRecipe, Imitation, Worlds
from sim_bridge.training.imitation import train_imitation
from sim_bridge.training.practice import Practice
from sim_bridge.training.run import Report

_STEPS = 500


class _Uncached(Practice):
    kept_pairs = 1

    def __init__(self, agent: Agent, recipe: AgentRecipe, settings: Settings, report: Report) -> None:
        models = settings.models.model_copy(update={"cache_mb": 0})
        super().__init__(agent, recipe, settings.model_copy(update={"models": models}), report)

    def trial(self, rng: np.random.Generator) -> Trial:
        library = (trial := super().trial(rng)).library

        def encode(row: int) -> Features:
            return library.vision.encode(library.image(library.ids[row]), library.views[row].camera)

        library.features = encode
        return trial


def _step_ms(work: Workload, kind: type[Practice], steps: int) -> float:
    """The recipe's updates for so many steps. Setting up is not timed."""
    worlds = Worlds(scenes=[work.trial.name], views=work.trial.conditions.views, max_steps=60)
    updates = max(1, steps * Imitation().updates // Imitation().steps)
    recipe = AgentRecipe(worlds=worlds, imitation=Imitation(rounds=1, steps=steps, updates=updates))
    torch.manual_seed(0)
    torch.set_num_threads(work.settings.models.threads)
    agent, folder = Agent(recipe.agent), work.folder / kind.__name__
    practice = kind(agent, recipe, work.settings, lambda *_: None)
    started_s = time.perf_counter()
    train_imitation(agent, recipe, lambda: practice, folder, None, lambda *_: None)
    return 1000 * (time.perf_counter() - started_s) / len(np.load(folder / "steps-1-0.npy", mmap_mode="r"))


def train(work: Workload) -> Iterator[Result]:
    """The weights are thrown away."""
    ms, baseline_ms = _step_ms(work, Practice, 4 * _STEPS), _step_ms(work, _Uncached, _STEPS // 4)
    yield Result("train", ms, peak_mb(), {"steps_a_second": round(1000 / ms)}, baseline_ms, "no features kept")
