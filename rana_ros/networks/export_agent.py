"""Writing an agent as a bundle: one graph for each part that runs on its own schedule."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from cachetools import LRUCache
from onnx import helper, numpy_helper
from torch import Tensor, nn

from rana_ros.core.architecture import ARCHITECTURE, STATE
from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.networks.agent import Agent
from rana_ros.networks.checkpoints import Checkpoint
from rana_ros.networks.export import in_int8, to_onnx, write_bundle

Graphs = dict[str, onnx.ModelProto]
_TRACED: LRUCache[object, Graphs] = LRUCache(4)


class _Part(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, first: Tensor, *others: Tensor) -> Any:
        return self._function(first, *others)


class _Decoder(_Part):
    def forward(self, tokens: Tensor, memory: Tensor) -> Any:  # type: ignore[override]
        return self._function(tokens, memory)


def _blank_frame(agent: Agent) -> dict[str, Tensor]:
    return {"image": torch.zeros(1, agent.shape.camera_px, agent.shape.camera_px, 3, dtype=torch.uint8)}


def _traced(trace: Callable[[Agent], Graphs], agent: Agent, part: nn.Module) -> Graphs:
    """Tracing takes most of an export's time, and training exports the frozen parts both before and after."""
    weights = sha256(b"".join(tensor.numpy().tobytes() for tensor in part.state_dict().values()))
    shape = agent.shape if part is agent else (agent.shape.camera_px, agent.shape.croco)
    if (key := (trace, shape, weights)) not in _TRACED:
        _TRACED[key] = trace(agent)
    return deepcopy(_TRACED[key])


def _monocular_graph(agent: Agent) -> Graphs:
    return {"monocular.onnx": to_onnx(agent.net.monocular_encoder, _blank_frame(agent), ["monocular"])}


def _croco_graphs(agent: Agent) -> Graphs:
    croco, image = agent.net.binocular_encoder, _blank_frame(agent)
    assert croco
    with torch.no_grad():
        tokens = croco.encode(image["image"])
        pairs = {"tokens": tokens, "memory": croco.remember(tokens.repeat(3, 1, 1))}
    return {
        "encode.onnx": to_onnx(_Part(croco, croco.encode), image, ["tokens"]),
        "remember.onnx": to_onnx(_Part(croco, croco.remember), {"tokens": tokens}, ["memory"]),
        "compare.onnx": to_onnx(_Decoder(croco, croco.compare), pairs, ["pair"], batched=["memory"]),
    }


def _core_graph(agent: Agent) -> Graphs:
    shapes = agent.shape.inputs()

    def step(state: Tensor, *values: Tensor) -> tuple[Tensor, ...]:
        inputs = {name: value[None, None] for name, value in zip(shapes, values, strict=True)}
        return tuple(output[0, 0] for output in agent(inputs, state[None]))

    inputs = {"state": torch.zeros(STATE)} | {name: torch.zeros(shape) for name, shape in shapes.items()}
    return {"core.onnx": to_onnx(_Part(agent, step), inputs, ["logits", "value", "next_state"])}


def _compact(model: onnx.ModelProto) -> None:
    """Keep large weights as bytes with a scale for each row. ONNX Runtime makes floats of them again as it loads."""
    for weight in list(model.graph.initializer):
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size > 100_000:
            rows = (-1,) if values.ndim < 4 else (1, 2, 3)
            scale = np.abs(values).max(rows, keepdims=True) / 127 + np.float32(1e-12)
            weight.CopyFrom(numpy_helper.from_array(np.rint(values / scale).astype(np.int8), f"{name}.bytes"))
            model.graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
            model.graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.scale"], [name]))
            model.graph.node.insert(
                0, helper.make_node("Cast", [f"{name}.bytes"], [f"{name}.floats"], to=onnx.TensorProto.FLOAT)
            )


def export_agent(agent: Agent, origin: Checkpoint, folder: Path, core: bool = True, int8: bool = False) -> None:
    """An agent on the light head is made small enough to ship. One on CroCo keeps its exact weights, unless `int8`."""
    if int8 and not agent.shape.croco:
        raise RanaError("--int8 is for agents on CroCo: one on the light head is small and quick already")
    graphs = _traced(_monocular_graph, agent, agent.net.monocular_encoder)
    graphs |= _traced(_core_graph, agent, agent) if core else {}
    if croco := agent.net.binocular_encoder:
        graphs |= {name: in_int8(one) if int8 else one for name, one in _traced(_croco_graphs, agent, croco).items()}
    else:
        for graph in graphs.values():
            _compact(graph)
    write_bundle(
        folder,
        graphs,
        name="RANa agent",
        licence=origin.licence,
        preprocessing=f"RGB bytes, squeezed to a square of {agent.shape.camera_px} pixels",
        training={ARCHITECTURE: agent.shape.model_dump(), "history": origin.history} | ({"int8": True} if int8 else {}),
    )
