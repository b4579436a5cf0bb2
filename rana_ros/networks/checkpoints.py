"""Agents on disk: our own checkpoints, and the official DEBiT and CroCo files."""

import ast
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rana_ros.core.architecture import ARCHITECTURE, DEBIT, Architecture, CrocoShape
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import make_model
from rana_ros.networks.agent import Agent

OWN_LICENCE = "Apache-2.0"
NAVER_LICENCE = "CC BY-NC-SA 4.0 (non-commercial use only)"
CHECKPOINT = "agent.pt"
_CROCO = "net.binocular_encoder."
_COMPRESSION = "net.monocular_encoder.resnet.compression.0.weight"
_GRU_INPUT = "net.state_encoder.rnn.weight_ih_l0"


@dataclass(frozen=True)
class Checkpoint:
    """`history` says where the weights came from, and each stage of training since."""

    shape: Architecture
    tensors: dict[str, Tensor]
    licence: str = OWN_LICENCE
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        content = {**vars(self), ARCHITECTURE: self.shape.model_dump()}
        del content["shape"]
        torch.save(content, path.with_suffix(".part"))
        os.replace(path.with_suffix(".part"), path)

    def agent(self, shape: Architecture | None = None) -> tuple[Agent, list[str]]:
        """An agent of this shape or another, and the names of its tensors that are still untrained.

        For a context that the checkpoint lacks, the GRU's input grows by random columns, as in RANa's appendix B.
        """
        shape = shape or self.shape
        agent, tensors = Agent(shape), dict(self.tensors)
        fresh = agent.state_dict()
        if shape.task != self.shape.task:  # The goal and the actions differ, so only the image encoders carry over.
            tensors = {
                name: one for name, one in tensors.items() if name.startswith((_CROCO, "net.monocular_encoder."))
            }
        if self.shape.context == "none" != shape.context and _GRU_INPUT in tensors:
            known = tensors[_GRU_INPUT]
            tensors[_GRU_INPUT] = torch.cat([known, fresh[_GRU_INPUT][:, known.shape[1] :]], 1)
        for name, tensor in tensors.items():
            if name not in fresh or fresh[name].shape != tensor.shape:
                raise RanaError(f"the checkpoint's {name}, of shape {tuple(tensor.shape)}, does not fit this agent")
            if not tensor.isfinite().all():
                raise RanaError(f"the checkpoint's {name} holds values that are not numbers")
        agent.load_state_dict(fresh | tensors)
        return agent.eval(), [name for name in fresh if name not in tensors]


def read_checkpoint(path: Path) -> Checkpoint:
    content = _read_tensors(path)
    try:
        content = dict(content.items())
        if ARCHITECTURE in content:
            return Checkpoint(Architecture.model_validate(content.pop(ARCHITECTURE)), **content)
        if "state_dict" in content:
            shape, tensors = _debit(content["state_dict"])
        else:
            shape, tensors = _croco(content)
    except (KeyError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise RanaError(f"{path} is not a DEBiT, CroCo or rana_ros checkpoint ({error!r:.100})") from None
    return Checkpoint(shape, tensors, NAVER_LICENCE, [{"imported": path.name}])


class _Inert:
    """Stands in for each class and function that a file names and PyTorch does not trust, such as OmegaConf's."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _read_tensors(path: Path) -> Any:
    """Nothing that the file names is imported or run."""
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [
            ((lambda *_: {}) if name == "collections.defaultdict" else type("Inert", (_Inert,), {}), name)
            for name in names
        ]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, "cpu", weights_only=True)
    except OSError:
        raise
    except Exception:  # A damaged pickle can raise anything, and PyTorch's advice is to load it unrestricted.
        raise RanaError(f"{path} is not a whole PyTorch checkpoint, or holds more than data") from None


def _debit(state: dict[str, Tensor]) -> tuple[Architecture, dict[str, Tensor]]:
    tensors = {name.removeprefix("actor_critic."): tensor for name, tensor in state.items()}
    # The two camera sizes differ in this layer alone.
    camera_px = {128: 224, 512: 112}[len(tensors[_COMPRESSION])]
    shape = Architecture(binocular=_debit_size(tensors), camera_px=camera_px, context="none")
    _require(shape, tensors, "")
    return shape, tensors


def _debit_size(tensors: dict[str, Tensor]) -> CrocoShape:
    """Head counts cannot be read off the tensors, so the size must be one of DEBiT's."""
    decoder_width, width = tensors[_CROCO + "decoder_embed.weight"].shape
    depth = sum(name.startswith(_CROCO + "enc_blocks") and name.endswith("norm1.weight") for name in tensors)
    return {(s.dec_embed_dim, s.enc_embed_dim, s.enc_depth): s for s in DEBIT.values()}[decoder_width, width, depth]


def _croco(content: dict[str, Any]) -> tuple[Architecture, dict[str, Tensor]]:
    pretext = "mask_token", "prediction_head."
    tensors = {_CROCO + name: tensor for name, tensor in content["model"].items() if not name.startswith(pretext)}
    options = content.get("croco_kwargs")
    if options is None and "args" in content:
        call: Any = ast.parse(content["args"].state["model"], mode="eval").body
        options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    if options is None and len(tensors[_CROCO + "enc_pos_embed"]) == DEBIT["tiny"].side ** 2:
        croco = _debit_size(tensors)
    else:
        croco = make_model(
            CrocoShape, {k: v for k, v in (options or {}).items() if k not in ("mask_ratio", "patch_size")}
        )
    shape = Architecture(binocular=croco, camera_px=224, context="none")
    _require(shape, {_CROCO + "head.proj.weight", _CROCO + "head.proj.bias", *tensors}, _CROCO)
    return shape, tensors


def _require(shape: Architecture, names: Any, prefix: str) -> None:
    with torch.device("meta"):
        missing = [name for name in Agent(shape).state_dict() if name.startswith(prefix) and name not in names]
    if missing:
        raise KeyError(missing[0])
