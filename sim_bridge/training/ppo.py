"""PPO with the paper's reward. Under `torchrun` it is DD-PPO: the processes drive apart, and share gradients."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy.signal import lfilter
from scipy.special import log_softmax
from torch import Tensor

from rana_ros.core.architecture import STOP
from rana_ros.core.geometry import Array
from rana_ros.navigation.agent import Thought
from rana_ros.networks.agent import Agent
from sim_bridge.training.agent_recipe import AgentRecipe, Ppo
from sim_bridge.training.object_rehearsal import ObjectRehearsal
from sim_bridge.training.practice import Practice, sequences, to_steps
from sim_bridge.training.rehearsal import SUCCESS_REWARD, Rehearsal
from sim_bridge.training.run import Report, Run, team

_DONE_SHARE, _LEAST_SHARE = 0.6, 0.25
"""Once this share of the processes have their steps, the others stop as soon as they have that share of theirs."""


def train_ppo(
    agent: Agent, recipe: AgentRecipe, prepare: Callable[[], Practice], work: Path, terms: object, report: Report
) -> None:
    plan = recipe.ppo
    optimiser = torch.optim.Adam(agent.to(team().device).core_parameters(), eps=1e-5, fused=True)
    run = Run(work, "ppo", [agent, optimiser], terms, report)
    practice = prepare()
    for number, rng in run.steps(plan.rounds, recipe.seed):
        episodes, counter = list[Array](), f"ppo round {number}"
        while (count := sum(map(len, episodes))) < plan.steps:
            if count > _LEAST_SHARE * plan.steps and run.team.count(counter) > _DONE_SHARE * run.team.size:
                break
            episodes.append(drive_episode(practice.rehearse(rng), rng, recipe.worlds.max_steps, plan))
        run.team.count(counter, add=1)
        steps, fade = np.concatenate(episodes), 1 - (number - 1) / plan.rounds
        starts = np.flatnonzero(steps["taken"] % plan.sequence == 0)
        for _ in range(plan.epochs):
            for some in np.array_split(
                np.resize(rng.permutation(starts), max(len(starts), plan.minibatches)), plan.minibatches
            ):
                losses = ppo_losses(agent, sequences(steps, some, plan.sequence), plan, plan.clip * fade)
                run.learn(losses["loss"], [optimiser], plan.rate * fade, plan.most_norm)
        returns = [episode["reward"].sum() for episode in episodes]
        successes = [episode["reward"][-1] > SUCCESS_REWARD / 2 for episode in episodes]
        run.log({"return": np.mean(returns), "success": np.mean(successes), "entropy": losses["entropy"]})


def advantages(rewards: Array, values: Array, discount: float, gae: float) -> Array:
    """Generalised advantage estimation. `values` has one more entry: that of the state in which the episode ended."""
    errors = rewards + discount * values[1:] - values[:-1]
    return np.asarray(lfilter([1], [1, -discount * gae], errors[::-1])[::-1])


def drive_episode(rehearsal: Rehearsal | ObjectRehearsal, rng: np.random.Generator, max_steps: int, plan: Ppo) -> Array:
    """The agent's own stop ends it, as in the paper."""
    thoughts, actions, rewards = list[Thought](), list[int](), list[float]()
    while len(thoughts) < max_steps and actions[-1:] != [STOP]:
        thoughts.append(rehearsal.think()[0])
        actions.append(int((thoughts[-1].logits + rng.gumbel(size=len(thoughts[-1].logits))).argmax()))
        rewards.append(rehearsal.stop() if actions[-1] == STOP else rehearsal.act(rehearsal.motions[actions[-1] - 1]))
    values = np.array(
        [*(thought.value for thought in thoughts), 0 if actions[-1] == STOP else rehearsal.think()[0].value]
    )
    gains = advantages(np.array(rewards), values, plan.discount, plan.gae)
    chances = [log_softmax(thought.logits)[action] for thought, action in zip(thoughts, actions, strict=True)]
    return to_steps(
        thoughts,
        taken=np.arange(len(thoughts)),
        action=actions,
        log_chance=chances,
        reward=rewards,
        advantage=gains,
        worth=gains + values[:-1],
    )


def ppo_losses(agent: Agent, batch: dict[str, Tensor], plan: Ppo, clip: float) -> dict[str, Tensor]:
    def mean(values: Tensor) -> Tensor:
        return (values * batch["valid"]).sum() / batch["valid"].sum()

    logits, values, _ = agent(batch, batch["state"])
    policy = torch.distributions.Categorical(logits=logits)
    ratio = (policy.log_prob(batch["action"].long()) - batch["log_chance"]).exp()
    gain = mean(torch.minimum(ratio * batch["advantage"], ratio.clamp(1 - clip, 1 + clip) * batch["advantage"]))
    error, entropy = mean((values - batch["worth"]) ** 2) / 2, mean(policy.entropy())
    return {"loss": plan.value_weight * error - gain - plan.entropy_weight * entropy, "entropy": entropy}
