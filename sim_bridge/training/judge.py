"""Training the head's `Judge`, on buildings that `Lift` never saw."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rana_ros.core.geometry import Array
from rana_ros.networks.binocular import Judge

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


def train_judge(examples: Array, steps: int, seed: int, report: Callable[[int, dict[str, float]], None]) -> Judge:
    torch.manual_seed(seed)
    judge, weights = Judge(), examples["weight"].astype(float)
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.05)
    batches = np.random.default_rng(seed).choice(len(examples), (steps, BATCH), p=weights / weights.sum())
    for step, batch in enumerate(batches, 1):
        patch_clues, pair_clues, truth = (
            torch.from_numpy(examples[name][batch]) for name in ("patch_clues", "pair_clues", "truth")
        )
        loss = _loss(judge(patch_clues.float(), pair_clues), truth)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(judge.parameters(), 1.0)
        optimiser.param_groups[0]["lr"] = 8e-3 * min(step / 50, 1.01 - step / steps)
        optimiser.step()
        report(step, {"loss": loss.item()})
    return judge.eval()
