"""RANa's agent (section 3 and appendix B). With CroCo and no context it is DEBiT, name for name.

The light binocular encoder is a bundle of its own, which the whole package shares, so it is no part of this module.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from rana_ros.core.architecture import HEADINGS, MONOCULAR, STATE, Architecture
from rana_ros.networks.context import WAYPOINT, AttentionEncoder, GumbelSelector, describe_waypoints
from rana_ros.networks.croco import Croco
from rana_ros.networks.monocular import Monocular

_PREVIOUS = 32
_SCENE = 128


class Perception(nn.Module):
    """All that lies before the actor and the critic."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, self.monocular_encoder = shape, Monocular(shape.camera_px)
        self.binocular_encoder = Croco(shape.croco, shape.adapters) if shape.croco else None
        self.prev_action_embedding = nn.Embedding(shape.actions + 1, _PREVIOUS)
        # CroCo's tokens show the room as well as the goal. The light head's pose does not, so free space joins it.
        self.scene_encoder, goal, room = None, shape.goal, 0
        if not shape.croco:
            goal, room = _SCENE, HEADINGS
            self.scene_encoder = nn.Sequential(nn.Linear(shape.goal + room, 256), nn.ReLU(), nn.Linear(256, goal))
        passed, rest = shape.pair + WAYPOINT * (shape.context == "linked"), shape.item - shape.pair + room
        self.context_encoder: GumbelSelector | AttentionEncoder | None = None
        if shape.context != "none":
            self.context_encoder = (
                GumbelSelector(passed, rest)
                if shape.fusion == "gumbel"
                else AttentionEncoder(
                    passed + rest, shape.size, shape.pair if shape.croco else goal, norm_first=not shape.croco
                )
            )
        context = self.context_encoder.width if self.context_encoder else 0
        self.state_encoder = nn.ModuleDict({"rnn": nn.GRU(MONOCULAR + goal + _PREVIOUS + context, STATE)})

    def forward(self, inputs: Mapping[str, Tensor], state: Tensor) -> Tensor:
        goal = inputs["goal"]
        if self.scene_encoder is not None:
            goal = self.scene_encoder(torch.cat([goal, inputs["clearance"]], -1))
        # The context goes last, so that DEBiT's columns of the GRU load unchanged.
        parts = [inputs["monocular"], goal, self.prev_action_embedding(inputs["previous"].long())]
        if self.context_encoder is not None:
            passed, rest = inputs["items"][..., : self.shape.pair], inputs["items"][..., self.shape.pair :]
            if "waypoints" in inputs:
                passed = torch.cat([passed, describe_waypoints(inputs["waypoints"])], -1)
            if "clearance" in inputs:
                rest = torch.cat([rest, inputs["clearance"][..., None, :].expand(*rest.shape[:-1], -1)], -1)
            parts.append(self.context_encoder(passed, rest, *([inputs["noise"]] if "noise" in inputs else [])))
        states: Tensor = self.state_encoder["rnn"](torch.cat(parts, -1), state[None])[0]
        return states


class Agent(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, self.net = shape, Perception(shape)
        actor, critic = nn.Linear(STATE, shape.actions), nn.Linear(STATE, 1)
        self.action_distribution, self.critic = nn.ModuleDict({"linear": actor}), nn.ModuleDict({"fc": critic})
        for module, gain in ((self.net.state_encoder, 1.0), (actor, 0.01), (critic, 1.0)):
            for parameter in module.parameters():
                nn.init.orthogonal_(parameter, gain) if parameter.ndim == 2 else nn.init.zeros_(parameter)

    def forward(self, inputs: Mapping[str, Tensor], state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The recurrent core, over T steps of B episodes: logits (T, B, actions), values (T, B), states (T, B, STATE).

        `inputs` are as `Architecture.inputs` names them, each led by (T, B). `state` is (B, STATE).
        """
        states = self.net(inputs, state)
        return self.action_distribution["linear"](states), self.critic["fc"](states)[..., 0], states

    def core_parameters(self) -> list[nn.Parameter]:
        """Those that imitation and PPO train. As in the paper, the two image encoders stay frozen."""
        encoders = "net.monocular_encoder.", "net.binocular_encoder."
        return [parameter for name, parameter in self.named_parameters() if not name.startswith(encoders)]
