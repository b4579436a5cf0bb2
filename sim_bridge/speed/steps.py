"""Timing a navigation step against RANa-t as the paper writes it, on the frames of the same missions."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import ORIGIN, Array
from rana_ros.core.settings import ContextSettings, Settings
from rana_ros.core.values import Action
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.policy import Situation
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.features import Picture
from rana_ros.retrieval.library import Progress
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.simulators.world import Spot
from sim_bridge.speed.eager import EagerRana
from sim_bridge.speed.stores import grown_library, small_trial

_DYNAMIC = ContextSettings(kind="dynamic")
_BASELINE_STEPS = 12
"""Of each mission. Nothing is cached, so every step costs the same."""


@dataclass
class _Drive:
    photo: Array = field(default_factory=lambda: np.zeros(0))
    images: list[Array] = field(default_factory=list)
    motions: list[Action] = field(default_factory=list)


def time_steps(
    scene: str, views: int, missions: int, settings: Settings, stage: Callable[[str], Progress]
) -> list[dict[str, Any]]:
    """Mean times, from cold caches. The missions alternate with the baseline, so that a busy spell slows both."""
    models, trial = settings.models, small_trial(scene, views, settings, stage)
    brain = Brain(models, vision := trial.vision)
    if views > trial.conditions.views:
        trial.retriever = Retriever(grown_library(trial, views))
    source = Bundle(models.encoder, "make it with `rana export`").manifest.training["source"]
    eager, encoder = EagerRana(source, models.threads), Encoder(models)
    with tempfile.TemporaryDirectory() as folder:
        eager.export(Path(folder))
        rana_t = Brain(models.model_copy(update={"agent": Path(folder)}), vision)
    times: dict[str, list[float]] = {"agent": [], "exported": [], "eager": [], "differences": []}
    for number in range(missions):
        stage("timing")(number, missions)
        record = trial.run(number, settings, brain, watch=_filming(drive := _Drive(), trial))
        times["agent"] += [record.step_ms] * len(record.path)
        _replay(drive, trial, rana_t, encoder, eager, times)
    agent_ms, exported_ms, eager_ms, _ = (float(np.mean(values)) for values in times.values())
    shared = {"baseline_ms": eager_ms, "steps": len(times["agent"])}
    return [
        {"name": "step.agent", "ms": agent_ms, **shared},
        {"name": "step.rana_t", "ms": exported_ms, **shared, "largest_logit_difference": max(times["differences"])},
    ]


def _filming(drive: _Drive, trial: Trial) -> Callable[[Navigator, Spot], None]:
    def watch(navigator: Navigator, goal: Spot) -> None:
        if not drive.images:
            drive.photo = trial.simulator.photo(goal)
        drive.images.append(trial.simulator.frame().image)
        drive.motions.append(navigator.last)

    return watch


def _replay(
    drive: _Drive, trial: Trial, brain: Brain, encoder: Encoder, eager: EagerRana, times: dict[str, list[float]]
) -> None:
    """A step of RANa-t is DINOv2, dynamic context and the agent. Both versions read the same context views."""
    retriever, robot = trial.retriever, trial.simulator.robot
    goal = retriever.library.vision.encode(drive.photo, robot.camera)
    policy, context = (
        AgentPolicy(brain, retriever.picture, np.random.default_rng(0)),
        list[str](),
    )
    for step, (image, motion) in enumerate(zip(drive.images, drive.motions, strict=True)):
        started_s = time.perf_counter()
        context = retriever.context(_DYNAMIC, encoder(image)[0], goal.descriptor, context)
        # CroCo reads the image alone, so the features, the odometry and the obstacles are never looked at.
        thought = policy.think(
            Situation(
                Picture(image, goal),
                ORIGIN,
                ORIGIN,
                Obstacles(robot.radius_m),
                None,
                context,
                False,
                Picture(drive.photo, goal),
            )
        )
        policy.made(motion)
        times["exported"].append(1000 * (time.perf_counter() - started_s))
        if step < _BASELINE_STEPS:
            pictures, started_s = [retriever.library.image(view) for view in context], time.perf_counter()
            retriever.context(_DYNAMIC, eager.describe(image), goal.descriptor, context)
            logits = eager.logits(image, drive.photo, pictures, int(thought.inputs["previous"]))
            times["eager"].append(1000 * (time.perf_counter() - started_s))
            times["differences"].append(float(np.abs(logits - thought.logits).max()))
