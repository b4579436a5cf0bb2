"""Training the head's `Lift` on matches, depth and free space together."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rana_ros.core.geometry import Array
from rana_ros.core.shapes import DEPTH_SIGMA, DESCRIPTOR, GRID, LOG_DEPTH, PATCHES, TOKEN
from rana_ros.networks.binocular import Lift, match_logits
from rana_ros.perception.lens import FARTHEST_M, describe_lens
from sim_bridge.training.labels import patch_depths, true_matches
from sim_bridge.training.run import Report, Run, team, warm_then_fade
from sim_bridge.training.views import GROUP, TOKEN_STEP, to_camera

GROUPS = 3
SAMPLED_PATCHES = 64
SAVE_EVERY = 100


def lift_inputs(views: Array, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
    lenses = np.stack([describe_lens(to_camera(row)) for row in views["told_camera"]])
    return torch.from_numpy(views["tokens"]).to(dtype).mul_(TOKEN_STEP), torch.from_numpy(lenses)


def _batch(rng: np.random.Generator, buildings: list[Path]) -> tuple[Array, Array, Array]:
    """Two groups of one building and one of another, and the pairs to match: in a group, and across the first two."""
    first, second = (np.load(path, mmap_mode="r").reshape(-1, GROUP) for path in rng.choice(np.array(buildings), 2))
    views = np.concatenate(
        [*first[rng.choice(len(first), GROUPS - 1, replace=False)], second[rng.integers(len(second))]]
    )
    rings = rng.permuted(np.arange(len(views)).reshape(GROUPS, GROUP), axis=1)
    sources = np.concatenate([rings.ravel()] * 3 + [rings[0]])
    targets = np.concatenate([np.roll(rings, shift, 1).ravel() for shift in (1, 2, 3)] + [rings[1]])
    return views, sources, targets


def _laplace(value: Tensor, sigma: Tensor, truth: Array) -> tuple[Tensor, Tensor]:
    error = (value - torch.from_numpy(np.log(truth))).abs()
    # Weighting by the root of sigma keeps hard patches from being given up on.
    return ((error / sigma + sigma.log()) * sigma.detach().sqrt()).mean(), error.detach().mean()


def losses(lift: Lift, views: Array, sources: Array, targets: Array, device: torch.device) -> dict[str, Tensor]:
    tokens, lenses = (part.to(device) for part in lift_inputs(views, team().precision))
    # Tokens are cached, so images cannot be augmented. Jittering each view's channels stands in for a change of style.
    gain, shift = torch.randn(2, len(views), 1, TOKEN, dtype=tokens.dtype, device=device) * (
        torch.arange(TOKEN, device=device) < 3 * DESCRIPTOR
    )
    with team().autocast():
        patches, scan = lift(torch.addcmul(0.12 * shift, tokens, 1 + 0.2 * gain), lenses)
    cells, seen = (torch.from_numpy(part).to(device) for part in true_matches(views, sources, targets))
    # A sample of each source's patches, mostly seen ones, teaches as much as all of them for a quarter of the work.
    pairs, sample = torch.arange(len(seen))[:, None], torch.multinomial(torch.where(seen, 4.0, 1.0), SAMPLED_PATCHES)
    cells = cells[pairs, sample]
    seen = seen[pairs, sample]
    sampled = patches[torch.from_numpy(sources)[:, None], sample]
    # The target is spread over the four patches round the true point, which teaches positions finer than a patch.
    corner = cells.floor().clamp(max=GRID - 2)[:, :, None] + torch.tensor(
        [[0, 0], [1, 0], [0, 1], [1, 1]], device=device
    )
    shares = (1 - (corner - cells[:, :, None]).abs()).prod(-1)
    columns = torch.where(seen[..., None], (corner[..., 1] * GRID + corner[..., 0]).long(), PATCHES)
    surprise = -(match_logits(sampled, patches[targets]).log_softmax(-1).gather(2, columns) * shares).sum(-1)
    depths = np.clip(patch_depths(views), 0.1, FARTHEST_M)
    depth, depth_error = _laplace(patches[..., LOG_DEPTH].cpu(), patches[..., DEPTH_SIGMA].cpu(), depths)
    beams, scan_error = _laplace(scan[..., 0].cpu(), scan[..., 1].cpu(), np.maximum(views["scan"], 0.1))
    match = (surprise * torch.where(seen, 1.2, 0.8)).mean()
    errors = {"match": surprise.detach()[seen].mean(), "depth": depth_error, "scan": scan_error}
    return {"loss": match + 4 * depth.to(device) + 1.5 * beams.to(device), **errors}


def train_lift(buildings: list[Path], work: Path, steps: int, seed: int, report: Report) -> Lift:
    torch.manual_seed(seed)
    lift = Lift().to(team().device)
    matrices = [p for p in lift.parameters() if p.ndim == 2 and min(p.shape) >= 64]
    others = [p for p in lift.parameters() if all(p is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.0, betas=(0.9, 0.98)),
    ]
    run = Run(work, "lift", [lift, *optimisers], (len(buildings), steps, seed), report)
    for step, rng in run.steps(steps, seed, SAVE_EVERY):
        results = losses(lift, *_batch(rng, buildings), run.team.device)
        run.learn(results["loss"], optimisers, 2.5e-3 * warm_then_fade(step, steps), 2.0)
        run.log(results)
    return lift.cpu().eval()
