"""Training the head's `Judge` on poses solved in buildings that `Lift` never saw."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rana_ros.core.geometry import Array, between, length
from rana_ros.networks.binocular import Judge, Lift, Match
from rana_ros.perception.features import Features
from rana_ros.perception.pairs import solve_pairs
from sim_bridge.training.labels import true_matches
from sim_bridge.training.lift import lift_inputs
from sim_bridge.training.views import GROUP, to_camera

RIGHT_M, RIGHT_RAD = 0.6, np.radians(15)
"""A pose within these of the truth is right."""
BATCH = 128


def lift_views(lift: Lift, views: Array) -> list[Features]:
    with torch.no_grad():
        patches, scans = (part.numpy() for part in lift(*lift_inputs(views)))
    cameras = map(to_camera, views["told_camera"])
    return list(map(Features, cameras, views["descriptor"], patches, scans, views["keypoints"]))


def choose_pairs(views: Array, rng: np.random.Generator) -> Array:
    """(P, 2): some of each group, and each view's look-alikes in other groups, as retrieval would offer them."""
    numbers = np.arange(len(views))
    same_group = numbers[:, None] // GROUP == numbers // GROUP
    similarity = views["descriptor"] @ views["descriptor"].T
    alike = np.argsort(np.where(same_group, 1, -similarity), axis=1)[:, [0, 1, 2, 4, 7, 12, 25]]
    chosen = same_group & (rng.random(same_group.shape) < 0.5)
    chosen[numbers[:, None], alike] = True
    return np.argwhere(np.triu(chosen | chosen.T, 1))


def _match(source: Array, target: Array) -> list[Array]:
    return [part.numpy() for part in Match()(torch.from_numpy(source), torch.from_numpy(target))]


def examples(lift: Lift, building: Path) -> tuple[Array, Array, Array]:
    """Clues, and for each pair the truth: error in metres, error in radians, co-visibility."""
    views = np.load(building)
    features, pairs = lift_views(lift, views), choose_pairs(views, np.random.default_rng(0))
    parts = []
    for a, b in (batch.T for batch in np.array_split(pairs, len(pairs) // 16)):
        solved = solve_pairs([features[i] for i in a], [features[i] for i in b], _match)
        error = between(between(views["pose"][a], views["pose"][b]), solved.alignment.poses)
        # Either view may be the one that is being located.
        reverse = between(between(views["pose"][b], views["pose"][a]), between(solved.alignment.poses, np.zeros(3)))
        shared = np.minimum(true_matches(views, a, b)[1].mean(1), true_matches(views, b, a)[1].mean(1))
        truth = np.column_stack([(length(error) + length(reverse)) / 2, np.abs(error[:, 2]), shared])
        parts.append((solved.patch_clues.astype(np.float16), solved.pair_clues, truth.astype(np.float32)))
    patch_clues, pair_clues, truths = map(np.concatenate, zip(*parts, strict=True))
    return patch_clues, pair_clues, truths


def _loss(verdicts: Tensor, truth: Tensor) -> Tensor:
    right = (truth[:, 0] < RIGHT_M) & (truth[:, 1] < RIGHT_RAD)
    near = (truth[:, 0] < 2 * RIGHT_M) & (truth[:, 1] < 2 * RIGHT_RAD)
    laplace = ((truth[:, :2] + 0.003) * (-verdicts[:, 1:3]).exp() + verdicts[:, 1:3]).sum(1)
    chances = functional.binary_cross_entropy_with_logits(
        verdicts[:, ::3], torch.stack([right.float(), truth[:, 2]], 1), reduction="none"
    )
    return (2 * chances[:, 0] + chances[:, 1] + 0.3 * laplace * near).mean()


def train_judge(
    data: list[tuple[Array, Array, Array]], steps: int, seed: int, report: Callable[[int, dict[str, float]], None]
) -> Judge:
    torch.manual_seed(seed)
    patch_clues, pair_clues, truths = (torch.from_numpy(np.concatenate(part)) for part in zip(*data, strict=True))
    judge = Judge()
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.05)
    for step in range(1, steps + 1):
        batch = torch.randint(len(truths), (BATCH,))
        loss = _loss(judge(patch_clues[batch].float(), pair_clues[batch]), truths[batch])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(judge.parameters(), 1.0)
        optimiser.param_groups[0]["lr"] = 8e-3 * min(step / 50, 1.01 - step / steps)
        optimiser.step()
        report(step, {"loss": loss.item()})
    return judge.eval()
