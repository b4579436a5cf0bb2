"""One stage of an agent's training, from a checkpoint to a checkpoint and a bundle."""

from functools import partial
from pathlib import Path
from typing import Literal

import torch

from rana_ros.core.architecture import Architecture
from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.networks.checkpoints import CHECKPOINT, Checkpoint, read_checkpoint
from rana_ros.networks.export_agent import export_agent
from sim_bridge.training.agent_recipe import AgentRecipe
from sim_bridge.training.imitation import train_imitation
from sim_bridge.training.ppo import train_ppo
from sim_bridge.training.practice import Practice
from sim_bridge.training.pretraining import train_croco, train_monocular
from sim_bridge.training.run import Report, team

Stage = Literal["monocular", "croco", "imitation", "ppo"]
_ENCODERS = {"monocular": "net.monocular_encoder.", "croco": "net.binocular_encoder."}


def train_stage(
    stage: Stage, recipe: AgentRecipe, start: Path | None, settings: Settings, out: Path, report: Report
) -> Checkpoint:
    """The agent has the shape of `start`, but for what the recipe says of it."""
    if start and start.is_dir():
        start = start / CHECKPOINT
    if start and start.resolve() == (out / CHECKPOINT).resolve():
        raise RanaError(f"this would overwrite the checkpoint that it starts from: give another --out than {out}")
    origin = read_checkpoint(start) if start else Checkpoint(recipe.agent, {})
    shape = Architecture.model_validate(origin.shape.model_dump() | recipe.agent.model_dump(exclude_unset=True))
    torch.manual_seed(recipe.seed)
    torch.set_num_threads(settings.models.threads)
    agent, untrained = origin.agent(shape)
    sections = {"seed", "sim", *(["pretraining"] if stage in _ENCODERS else ["worlds", stage])}
    entry = {"stage": stage, "processes": team().size, "recipe": recipe.model_dump(include=sections, mode="json")}
    work, terms = out / "work", (entry, shape, start and sha256(start.read_bytes()))
    if stage in _ENCODERS:
        (train_monocular if stage == "monocular" else train_croco)(agent, recipe, work, terms, report)
        untrained = [name for name in untrained if not name.startswith(_ENCODERS[stage])]
    elif _ENCODERS["croco"] + "enc_norm.weight" in untrained:
        raise RanaError("CroCo stays frozen in this stage: start --from a DEBiT file, or from `rana train croco`")
    else:
        prepare = partial(Practice, agent, recipe, settings, report)
        (train_imitation if stage == "imitation" else train_ppo)(agent, recipe, prepare, work, terms, report)
        untrained = []
    tensors = {name: tensor for name, tensor in agent.cpu().state_dict().items() if name not in untrained}
    result = Checkpoint(shape, tensors, origin.licence, [*origin.history, entry])
    if not team().rank:
        result.save(out / CHECKPOINT)
        if stage not in _ENCODERS:
            export_agent(agent, result, out)
    team().wait()
    return result
