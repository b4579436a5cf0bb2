"""Timing a navigation step against RANa-t as the paper writes it, on the frames of the same missions."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Action
from rana_ros.navigation.agent import AgentPolicy, Brain, Thought
from rana_ros.navigation.navigator import Navigator
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.features import Picture
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.metrics import Record
from sim_bridge.benchmark.paper import bare_situation
from sim_bridge.simulators.world import Spot
from sim_bridge.speed.eager import EagerRana
from sim_bridge.speed.measuring import Result, chill, peak_mb, timing
from sim_bridge.speed.workload import Workload

_DYNAMIC = ContextSettings(kind="dynamic")
_ELSEWHERE = Spot(1e4, 1e4)
_BASELINE_STEPS = 12
"""Of each mission. Nothing is cached, so every step costs the same."""


@dataclass
class _Drive:
    photo: Array = field(default_factory=lambda: np.zeros(0))
    images: list[Array] = field(default_factory=list)
    motions: list[Action] = field(default_factory=list)


@dataclass
class _Export:
    """`logits` are its own and the baseline's."""

    times_ms: list[float] = field(default_factory=list)
    logits: list[tuple[Array, Array]] = field(default_factory=list)


def time_steps(work: Workload) -> Iterator[Result]:
    """Mean times, from cold caches. The missions alternate with the baseline, so that a busy spell slows both."""
    settings, library, trial = work.settings, work.library(), copy(work.trial)
    models, trial.retriever = settings.models, Retriever(library)
    trial.truth.spots.update(dict.fromkeys(set(library.ids) - set(trial.truth.spots), _ELSEWHERE))
    source = Bundle(models.encoder).manifest.training["source"]
    eager, encoder, brain = EagerRana(source, models), Encoder(models), Brain(models, trial.vision)
    exports = {name: _Export() for name in ("step.rana_t", "step.rana_t.int8")}
    brains = {name: eager.exported(models, trial.vision, work.folder / name, "int8" in name) for name in exports}
    records, eager_ms = list[Record](), list[float]()
    library.varied([], 0)  # The node has read all views by the time that it is ready.
    first = library.descriptors.vectors(np.arange(1))[0]
    trial.retriever.context(_DYNAMIC, first, first, [])  # Building the graph is not timed.
    chill(library.store.folder)
    for number in range(work.missions):
        trial.stage("timing")(number, work.missions)
        records.append(trial.run(number, settings, brain, watch=_filming(drive := _Drive(), trial)))
        replays = {name: _replay(drive, trial, brains[name], encoder, exports[name].times_ms) for name in exports}
        goal = encoder(drive.photo)[0]
        for step, (context, thought) in enumerate(replays["step.rana_t"][:_BASELINE_STEPS]):
            image, pictures = drive.images[step], [library.image(view) for view in context]
            with timing(eager_ms):
                trial.retriever.context(_DYNAMIC, eager.describe(image), goal, context)
                logits = eager.logits(image, drive.photo, pictures, int(thought.inputs["previous"]))
            for name, export in exports.items():
                export.logits.append((replays[name][step][1].logits, logits))
    against, steps = (float(np.mean(eager_ms)), "RANa-t as the paper writes it"), [len(one.path) for one in records]
    figures = {"steps": sum(steps), "missions": len(records), "arrived": sum(one.success for one in records)}
    yield Result(
        "step.agent", float(np.average([r.step_ms for r in records], 0, steps)), peak_mb(), {**figures}, *against
    )
    for name, export in exports.items():
        ours, theirs = np.array(export.logits).transpose(1, 0, 2)
        agreement = {
            "steps": sum(steps),
            "actions_compared": len(ours),
            "actions_agreeing": int((ours.argmax(1) == theirs.argmax(1)).sum()),
            "largest_logit_difference": float(np.abs(ours - theirs).max()),
        }
        yield Result(name, float(np.mean(export.times_ms)), peak_mb(), agreement, *against)


def _filming(drive: _Drive, trial: Trial) -> Callable[[Navigator, Spot], None]:
    def watch(navigator: Navigator, goal: Spot) -> None:
        if not drive.images:
            drive.photo = trial.simulator.photo(goal)
        drive.images.append(trial.simulator.frame().image)
        drive.motions.append(navigator.last)

    return watch


def _replay(
    drive: _Drive, trial: Trial, brain: Brain, encoder: Encoder, times_ms: list[float]
) -> list[tuple[list[str], Thought]]:
    """A step of RANa-t is DINOv2, dynamic context and the agent. All versions read the same context views."""
    retriever, robot = trial.retriever, trial.simulator.robot
    goal = Picture(drive.photo, trial.vision.encode(drive.photo, robot.camera))
    policy, context, steps = AgentPolicy(brain, retriever.picture, np.random.default_rng(0)), list[str](), []
    for image, motion in zip(drive.images, drive.motions, strict=True):
        with timing(times_ms):
            context = retriever.context(_DYNAMIC, encoder(image)[0], goal.features.descriptor, context)
            # CroCo reads the image alone, so the frame's features are never looked at.
            thought = policy.think(bare_situation(Picture(image, goal.features), context, goal, robot.radius_m))
            policy.made(motion)
        steps.append((context, thought))
    return steps
