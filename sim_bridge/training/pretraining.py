"""Teaching the agent's two image encoders, which then stay frozen: free space, and relative pose and visibility."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rana_ros.core.architecture import MONOCULAR
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, between
from rana_ros.core.shapes import BEAMS
from rana_ros.networks.agent import Agent
from rana_ros.networks.croco import PoseHead
from sim_bridge.simulators.buildings import scene_names
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.training.agent_recipe import AgentRecipe
from sim_bridge.training.labels import true_matches
from sim_bridge.training.run import Report, Run, make_files, team, to_tensor, warm_then_fade
from sim_bridge.training.views import GROUP, TRUTH, Buildings, Studio, group_poses

LEAST_VISIBLE = 0.2
"""A pose is taught only where this share of the second view is seen in the first."""
_FARTHEST_M = 3.0


def train_monocular(agent: Agent, recipe: AgentRecipe, work: Path, terms: object, report: Report) -> None:
    encoder, head = agent.net.monocular_encoder, nn.Linear(MONOCULAR, BEAMS)

    def losses(views: Array) -> dict[str, Tensor]:
        truth = to_tensor(np.log(views["scan"].clip(0.1, _FARTHEST_M)))
        with team().autocast():
            ranges = head(encoder(to_tensor(views["image"])))
        return {"loss": (ranges.float() - truth).abs().mean()}

    _train("monocular", nn.ModuleList([encoder, head]), losses, agent, recipe, work, terms, report)


def train_croco(agent: Agent, recipe: AgentRecipe, work: Path, terms: object, report: Report) -> None:
    """With adapters, only they and the heads learn. As in DEBiT, the pose head is then put aside."""
    croco = agent.net.binocular_encoder
    if croco is None:
        raise RanaError("this agent has the light binocular encoder, which `rana train binocular` trains")
    head = PoseHead(agent.shape.pair)
    for name, parameter in croco.named_parameters():
        parameter.requires_grad = not agent.shape.adapters or "adapter" in name or name.startswith("head.")

    def losses(views: Array) -> dict[str, Tensor]:
        rings = np.arange(len(views)).reshape(-1, GROUP)
        # The rest of a view's group overlaps it; a view of the next group seldom does, and a far pose says so.
        firsts, seconds = np.tile(rings.ravel(), 2), np.append(np.roll(rings, 1, 1), np.roll(rings, -1))
        poses = between(views["pose"][firsts], views["pose"][seconds])
        together = views["building"][firsts] == views["building"][seconds]
        visible = to_tensor(true_matches(views, seconds, firsts)[1].mean(1) * together).float()
        tokens = croco.encode(to_tensor(views["image"]))
        position, heading, visibility = head(croco.compare(tokens[firsts], croco.remember(tokens)[seconds]))
        taught = (visible > LEAST_VISIBLE) / (visible > LEAST_VISIBLE).sum().clamp(min=1)
        true_heading = to_tensor(np.column_stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])]))
        errors = {
            "position": (position - to_tensor(poses[:, :2])).abs().sum(1) @ taught,
            "heading": (heading - true_heading).abs().sum(1) @ taught,
            "visibility": (visibility - visible).abs().mean(),
        }
        return {"loss": torch.stack([*errors.values()]).sum(), **errors}

    _train("croco", nn.ModuleList([croco, head]), losses, agent, recipe, work, terms, report)


def _train(
    stage: str,
    model: nn.Module,
    losses: Callable[[Array], dict[str, Tensor]],
    agent: Agent,
    recipe: AgentRecipe,
    work: Path,
    terms: object,
    report: Report,
) -> None:
    plan = recipe.pretraining
    parameters = [parameter for parameter in model.to(team().device).parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.95), weight_decay=0.05, fused=True)
    run = Run(work, stage, [model, optimiser], terms, report)
    paths = [work / "views" / f"{seed}.npy" for seed in range(plan.buildings)]
    buildings = Buildings(recipe.sim, scene_names(plan.scenes))
    make_files(paths, lambda seed: _pictures(seed, buildings, plan.groups, agent), "rendering", report)
    for step, rng in run.steps(plan.steps, recipe.seed, save_every=100):
        chosen = zip(rng.integers(len(paths), size=plan.batch), rng.integers(plan.groups, size=plan.batch), strict=True)
        results = losses(np.concatenate([np.load(paths[building], mmap_mode="r")[group] for building, group in chosen]))
        run.learn(results["loss"], [optimiser], plan.rate * warm_then_fade(step, plan.steps), 1.0)
        run.log(results)


def _pictures(seed: int, buildings: Buildings, groups: int, agent: Agent) -> Array:
    """(groups, GROUP). CroCo is not told the lens, so an agent that has it sees through the paper's camera alone."""
    studio, side = Studio(seed, buildings), agent.shape.camera_px
    views = np.zeros((groups, GROUP), [("image", np.uint8, (side, side, 3)), ("building", int), *TRUTH.descr])
    views["building"] = seed
    for group in views:
        rig = 0 if agent.shape.croco else int(studio.rng.integers(2))
        camera = (ROBOTS["paper"].camera if agent.shape.croco else studio.cameras()[rig]).resized(side, side)
        for number, pose in enumerate(group_poses(studio, camera)):
            group["image"][number] = studio.shoot(group[number : number + 1], rig, camera, pose, 0.4, 0.5)
    return views
