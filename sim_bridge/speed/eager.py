"""The baseline: RANa-t as the paper writes it, in eager PyTorch with nothing cached."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch

from rana_ros.camera.images import square
from rana_ros.core.architecture import STATE, Architecture
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.core.shapes import IMAGE_PX
from rana_ros.navigation.agent import Brain
from rana_ros.networks.agent import Agent
from rana_ros.networks.checkpoints import Checkpoint
from rana_ros.networks.dinov2 import Encoder
from rana_ros.networks.export_agent import export_agent
from rana_ros.perception.vision import Vision

RANA_T = Architecture(binocular="tiny", camera_px=224, context="dynamic", fusion="attention")


class EagerRana:
    """Its weights are random, which changes no time. The 17 pairs go as one batch, which is the quicker way."""

    def __init__(self, dinov2: str, models: ModelSettings) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(models.threads)
        self._device = "cpu" if models.provider == "cpu" else "cuda"
        self._agent, self._dinov2 = Agent(RANA_T).eval(), Encoder(dinov2).to(self._device)
        torch.nn.init.orthogonal_(self._agent.action_distribution["linear"].get_parameter("weight"))
        self._running, self._state = deepcopy(self._agent).to(self._device), torch.zeros(1, STATE, device=self._device)

    def exported(self, models: ModelSettings, vision: Vision, folder: Path, int8: bool) -> Brain:
        """Its weights are always the same, so an export that is in the folder will do."""
        if not folder.exists():
            export_agent(self._agent, Checkpoint(RANA_T, {}), folder, int8=int8)
        return Brain(models.model_copy(update={"agent": folder}), vision)

    def describe(self, image: Array) -> Array:
        with torch.inference_mode():
            return np.asarray(self._dinov2(torch.from_numpy(square(image, IMAGE_PX)).to(self._device))[0][0].cpu())

    def logits(self, image: Array, photo: Array, context: Sequence[Array], previous: int) -> Array:
        """`previous` is 0 at the start of a mission."""
        squares = np.concatenate([square(one, RANA_T.camera_px) for one in (image, photo, *context)])
        images = torch.from_numpy(squares).to(self._device)
        net, views = self._running.net, [*range(2, len(images))]
        assert net.binocular_encoder is not None
        with torch.inference_mode():
            pairs = net.binocular_encoder(
                images[[0] * (1 + len(views)) + [1] * len(views)], images[[1, *views, *views]]
            )
            inputs = {
                "monocular": net.monocular_encoder(images[:1])[0],
                "goal": pairs[0],
                "previous": torch.tensor(previous, device=self._device),
                "items": torch.cat(pairs[1:].chunk(2), 1),
            }
            batch = {name: value[None, None] for name, value in inputs.items()}
            logits, _, states = self._running(batch, self._state * bool(previous))
        self._state = states[0]
        return np.asarray(logits[0, 0].cpu())
