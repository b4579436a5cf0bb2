"""Training the head's `Judge`, on buildings that `Lift` never saw."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rana_ros.core.geometry import Array
from rana_ros.networks.binocular import Judge
from sim_bridge.training.run import Report, Run, team, to_tensor

RIGHT_M, RIGHT_RAD = 0.6, np.radians(15)
"""A pose within these of the truth is right."""
BATCH = 128


def _loss(verdicts: Tensor, truth: Tensor) -> Tensor:
    right = (truth[:, 0] < RIGHT_M) & (truth[:, 1] < RIGHT_RAD)
    near = (truth[:, 0] < 2 * RIGHT_M) & (truth[:, 1] < 2 * RIGHT_RAD)
    laplace = ((truth[:, :2] + 0.003) * (-verdicts[:, 1:3]).exp() + verdicts[:, 1:3]).sum(1)
    chances = functional.binary_cross_entropy_with_logits(
        verdicts[:, ::3], torch.stack([right.float(), truth[:, 2]], 1), reduction="none"
    )
    return torch.mean(2 * chances[:, 0] + chances[:, 1] + 0.3 * laplace * near)


def train_judge(examples: Array, work: Path, steps: int, seed: int, report: Report) -> Judge:
    torch.manual_seed(seed)
    judge, shares = Judge().to(team().device), examples["weight"].cumsum(dtype=float)
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.05)
    run = Run(work, "judge", [judge, optimiser], (len(examples), steps, seed), report)
    for step, rng in run.steps(steps, seed, save_every=500):
        batch = np.searchsorted(shares, rng.uniform(0, shares[-1], BATCH))
        patch_clues, pair_clues, truth = (
            to_tensor(examples[name][batch]) for name in ("patch_clues", "pair_clues", "truth")
        )
        loss = _loss(judge(patch_clues.float(), pair_clues), truth)
        run.learn(loss, [optimiser], 8e-3 * min(step / 50, 1.01 - step / steps), 1.0)
        run.log({"loss": loss})
    return judge.cpu().eval()
