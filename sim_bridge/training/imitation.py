"""Imitating the shortest path with DAgger: the agent drives ever more by itself, and the teacher labels every step."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rana_ros.core.architecture import STOP
from rana_ros.core.geometry import Array, transform, travel
from rana_ros.core.settings import make_settings
from rana_ros.core.values import Action
from rana_ros.navigation.agent import AgentPolicy, Thought
from rana_ros.navigation.follower import turn_towards
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.policy import Choice
from rana_ros.networks.agent import Agent
from sim_bridge.simulators.world import Spot
from sim_bridge.training.agent_recipe import AgentRecipe
from sim_bridge.training.practice import Practice, sequences, to_steps
from sim_bridge.training.run import Report, Run, team, warm_then_fade
from sim_bridge.training.teacher import ROUTE_MARGIN_M, advise

SEQUENCE, BATCH = 8, 32
_LEAST_HELP = 0.15
"""The share of steps that the teacher still drives, once a third of the rounds are over."""
_MISSION_WEIGHT = 3
_STOP_WEIGHT = 4.0


def train_imitation(
    agent: Agent, recipe: AgentRecipe, prepare: Callable[[], Practice], work: Path, terms: object, report: Report
) -> None:
    plan, total = recipe.imitation, recipe.imitation.rounds + recipe.imitation.mission_rounds
    optimiser = torch.optim.AdamW(agent.to(team().device).core_parameters(), betas=(0.9, 0.98), fused=True)
    run = Run(work, "imitation", [agent, optimiser], terms, report)
    practice = prepare()

    def path(number: int) -> Path:
        return work / f"steps-{number}-{run.team.rank}.npy"

    for number, rng in run.steps(total, recipe.seed):
        rehearsing, episodes = number <= plan.rounds, list[Array]()
        help_share = max(_LEAST_HELP, 1 - 3 * (number - 1) / max(plan.rounds, 1))
        while sum(map(len, episodes)) < (plan.steps if rehearsing else plan.mission_steps):
            most = recipe.worlds.max_steps
            episodes += _rehearse(practice, rng, most, help_share) if rehearsing else _mission(practice, rng, most)
        np.save(path(number), newest := np.concatenate(episodes))
        path(number - plan.kept_rounds - 1).unlink(missing_ok=True)
        kept = [np.load(path(one), mmap_mode="r") for one in range(max(0, number - plan.kept_rounds) + 1, number + 1)]
        steps, losses = np.concatenate(kept), []
        chances = steps["weight"].astype(float) / steps["weight"].sum(dtype=float)
        for update, starts in enumerate(rng.choice(len(steps), (plan.updates, BATCH), p=chances), 1):
            loss = _loss(agent, sequences(steps, starts, SEQUENCE))
            share = warm_then_fade((number - 1) * plan.updates + update, total * plan.updates)
            run.learn(loss, [optimiser], plan.rate * share, 1.0)
            losses.append(loss.item())
        arrived = np.mean([episode["stop"][-1] for episode in episodes])
        run.log({"loss": np.mean(losses), "agreement": newest["agreed"].mean(), "arrived": arrived})


def _loss(agent: Agent, batch: dict[str, Tensor]) -> Tensor:
    """The motion is taught even where the teacher stops, since the navigator may overrule a stop."""
    if not agent.shape.croco:
        # The ResNet has seen only generated rooms, so the agent must also drive without it.
        batch["monocular"] = batch["monocular"] * (torch.rand_like(batch["valid"][:1, :, None]) < 0.5)
    logits = agent(batch, batch["state"])[0]
    motion = functional.cross_entropy(logits[..., 1:].transpose(1, 2), batch["motion"].long(), reduction="none")
    stop = functional.binary_cross_entropy_with_logits(
        logits[..., STOP] - logits[..., 1:].logsumexp(-1), batch["stop"], reduction="none"
    )
    return ((motion + stop * (1 + (_STOP_WEIGHT - 1) * batch["stop"])) * batch["valid"]).sum() / batch["valid"].sum()


def _episode(lessons: list[tuple[Thought, Choice]], weight: float) -> list[Array]:
    if not lessons:
        return []
    thoughts, motions = [thought for thought, _ in lessons], [[*Action].index(advice.motion) for _, advice in lessons]
    agreed = [thought.logits[1:].argmax() == motion for thought, motion in zip(thoughts, motions, strict=True)]
    stops = [advice.stop for _, advice in lessons]
    return [to_steps(thoughts, motion=motions, stop=stops, agreed=agreed, weight=[weight] * len(lessons))]


def _rehearse(practice: Practice, rng: np.random.Generator, max_steps: int, help_share: float) -> list[Array]:
    rehearsal, lessons = practice.rehearse(rng), []
    while rehearsal.steps < max_steps:
        thought, advice = rehearsal.think()
        lessons.append((thought, advice))
        helped = rng.random() < help_share
        if advice.stop and (helped or thought.logits.argmax() == STOP):
            break
        own = rehearsal.motions[(thought.logits[1:] + rng.gumbel(size=len(rehearsal.motions))).argmax()]
        rehearsal.act(advice.motion if helped else own)
    return _episode(lessons, 1)


def _mission(practice: Practice, rng: np.random.Generator, max_steps: int) -> list[Array]:
    """Real frames and the real navigator. The teacher goes where the navigator wants, by the true map."""
    trial, lessons = practice.trial(rng), list[tuple[Thought, Choice]]()
    simulator = trial.simulator

    def watch(navigator: Navigator, goal: Spot) -> None:
        assert isinstance(navigator.policy, AgentPolicy)
        thought, course, pose, floor = navigator.policy.thought, navigator.course, simulator.pose, simulator.floor
        if thought is None or (lessons and thought is lessons[-1][0]):
            return
        if course and course.points is None:
            motion = turn_towards(course.turn_rad)
        else:
            if course and course.points is not None:
                ahead = transform(pose, course.points[travel(course.points) < 4])
                goal = Spot.at([*np.vstack([pose[:2], ahead[floor.is_free(ahead)]])[-1], simulator.spot.z])
            blockages = navigator.guide.driver.obstacles.blockages(simulator.odometry.pose)
            motion = advise(floor, pose, simulator.world.path(simulator.spot, goal, ROUTE_MARGIN_M)[:, :2], blockages)
        lessons.append((thought, Choice(motion, navigator.guide.arrived())))

    settings = make_settings({**simulator.robot.settings(), "mission.max_steps": max_steps})
    trial.run(int(rng.integers(2**31)), settings, practice.brain, watch=watch)
    return _episode(lessons, _MISSION_WEIGHT)
