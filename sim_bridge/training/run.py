"""What every stage of training shares: seeds, checkpoints, curves, and the other processes that `torchrun` started."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.distributed.rendezvous import rendezvous
from torch.utils.tensorboard import SummaryWriter

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array

Report = Callable[[str, int, int, dict[str, float]], None]
"""Takes a stage's name, the steps done and in all, and the newest figures."""


@dataclass(frozen=True)
class Team:
    """This process's place among those that train together."""

    rank: int
    size: int
    device: torch.device
    board: Any = None

    @property
    def precision(self) -> torch.dtype:
        """A processor that has to emulate bfloat16 takes several times longer with it."""
        native = self.device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16")
        return torch.bfloat16 if native else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def from_first(self, value: Any) -> Any:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def count(self, name: str, add: int = 0) -> int:
        """A counter that all share."""
        return int(self.board.add(name, add)) if self.board else 0


@cache
def team() -> Team:
    """Driving takes more processors than learning takes GPUs, so processes may share one, which NCCL does not allow."""
    gpus = torch.cuda.device_count()
    device = torch.device(f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}" if gpus else "cpu")
    if "WORLD_SIZE" not in os.environ:
        return Team(0, 1, device)
    if gpus:
        torch.cuda.set_device(device)
    board, rank, size = next(rendezvous("env://"))
    backend = "nccl" if gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)) else "gloo"
    distributed.init_process_group(backend, store=board, rank=rank, world_size=size)
    return Team(rank, size, device, board)


class Run:
    """Carries on from the checkpoint in `folder`. A step depends on the seed, its number and the weights alone."""

    def __init__(self, folder: Path, stage: str, parts: Sequence[Any], terms: Any, report: Report) -> None:
        """`parts` are the modules and optimisers. A run resumes only on the `terms` on which it began."""
        self.team, self._folder, self._stage, self._parts, self._report = team(), folder, stage, parts, report
        self._path, self._terms, self._step = folder / "state.pt", repr((terms, self.team.size)), 0
        folder.mkdir(parents=True, exist_ok=True)
        found = not self.team.rank and self._path.exists()
        if saved := self.team.from_first(torch.load(self._path, "cpu") if found else None):
            if saved["terms"] != self._terms:
                raise RanaError(
                    f"{folder} holds a run with another recipe, start or number of processes: use a new one"
                )
            self._step = saved["step"]
            for part, state in zip(parts, saved["states"], strict=True):
                part.load_state_dict(state)

    def steps(self, total: int, seed: int, save_every: int = 1) -> Iterator[tuple[int, np.random.Generator]]:
        self._total = total
        self._curves = None if self.team.rank else SummaryWriter(self._folder, purge_step=self._step + 1)
        try:
            while self._step < total:
                self._step += 1
                torch.manual_seed(seed + self._step + (self.team.rank << 32))
                yield self._step, np.random.default_rng([seed, self._step, self.team.rank])
                if self._curves and (self._step % save_every == 0 or self._step == total):
                    self._curves.flush()
                    states = [part.state_dict() for part in self._parts]
                    saved = {"step": self._step, "terms": self._terms, "states": states}
                    torch.save(saved, self._path.with_suffix(".part"))
                    os.replace(self._path.with_suffix(".part"), self._path)
        finally:
            if self._curves:
                self._curves.close()

    def learn(self, loss: Tensor, optimisers: Iterable[torch.optim.Optimizer], rate: float, most_norm: float) -> None:
        """One step down the gradient, averaged over the team."""
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        parameters: list[nn.Parameter] = [parameter for group in groups for parameter in group["params"]]
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        if self.team.size > 1:
            shared = self.team.mean(torch.cat([gradient.flatten() for gradient in gradients]))
            gradients = shared.split([parameter.numel() for parameter in parameters])
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient.reshape_as(parameter).contiguous()
        if not nn.utils.clip_grad_norm_(parameters, most_norm).isfinite():
            raise RanaError(f"{self._stage} has diverged at step {self._step}: lower its rate")
        for group in groups:
            group["lr"] = rate
        for optimiser in optimisers:
            optimiser.step()

    def log(self, figures: dict[str, Any]) -> None:
        values = torch.tensor([torch.as_tensor(value).item() for value in figures.values()], device=self.team.device)
        means = dict(zip(figures, self.team.mean(values.float()).tolist(), strict=True))
        if self._curves:
            for name, value in means.items():
                self._curves.add_scalar(f"{self._stage}/{name}", value, self._step)
            self._report(self._stage, self._step, self._total, means)


def to_tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values)).to(team().device)


def warm_then_fade(step: int, total: int) -> float:
    """The share of the highest learning rate."""
    return min(step / 50, 1, 0.02 + (1 - step / total) / 0.6)


def make_files(paths: Sequence[Path], make: Callable[[int], Any], stage: str, report: Report) -> None:
    """Save `make(index)` at each path that is missing. The team divides the work, so it must share the folder."""
    for index in range(team().rank, len(paths), team().size):
        if not (path := paths[index]).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path.with_suffix(".part.npy"), make(index))
            path.with_suffix(".part.npy").rename(path)
        report(stage, index + 1, len(paths), {})
    team().wait()
