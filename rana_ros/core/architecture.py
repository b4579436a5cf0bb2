"""The shape of an agent: what its networks, its bundle and its training recipe all need to know."""

from typing import Literal

from pydantic import Field

from rana_ros.core.settings import Section
from rana_ros.core.values import Action, Motion, Tilt

STOP = 0
"""Among the logits, which then follow the order of `Architecture.motions`, as DEBiT's do."""
STATE = 512
MONOCULAR = 512
LIGHT_PAIR = 12
CROCO_PAIR = 3136
HEADINGS = 36
"""Those that a robot can face by turning 10° at a time."""
ARCHITECTURE = "architecture"
"""The key in a bundle's training notes, and in a checkpoint."""


class CrocoShape(Section):
    """The defaults are those of CroCo v1. The names are those that its checkpoints use."""

    img_size: int = Field(default=224, ge=32, le=1024, multiple_of=16)
    enc_embed_dim: int = Field(default=768, ge=4, le=2048, multiple_of=4)
    enc_depth: int = Field(default=12, ge=1, le=48)
    enc_num_heads: int = Field(default=12, ge=1)
    dec_embed_dim: int = Field(default=512, ge=4, le=2048, multiple_of=4)
    dec_depth: int = Field(default=8, ge=1, le=48)
    dec_num_heads: int = Field(default=16, ge=1)
    mlp_ratio: float = Field(default=4, gt=0, le=8)
    norm_im2_in_dec: bool = True
    pos_embed: str = Field(default="cosine", pattern=r"^(cosine|RoPE\d+(\.\d+)?)$")

    @property
    def side(self) -> int:
        return self.img_size // 16

    @property
    def channels(self) -> int:
        """Kept of each token, so that a pair has 3,136 values or nearly so."""
        return max(1, CROCO_PAIR // self.side**2)


def _debit(width: int, depth: int, decoder_width: int, decoder_depth: int) -> CrocoShape:
    return CrocoShape(
        img_size=112,
        enc_embed_dim=width,
        enc_depth=depth,
        enc_num_heads=width // 64,
        dec_embed_dim=decoder_width,
        dec_depth=decoder_depth,
        dec_num_heads=decoder_width // 32,
    )


DEBIT = {
    "tiny": _debit(384, 8, 256, 2),
    "small": _debit(384, 12, 256, 2),
    "base": _debit(384, 12, 512, 8),
    "large": _debit(768, 12, 512, 8),
}


class Architecture(Section):
    binocular: Literal["light", "tiny", "small", "base", "large"] | CrocoShape = "light"
    adapters: int = Field(default=0, ge=0, description="Width of CroCo's adapters; 0 for none")
    camera_px: int = Field(default=112, ge=64, le=1024, description="Frames are squeezed to a square of this side")
    context: Literal["none", "static", "dynamic", "linked"] = "linked"
    fusion: Literal["gumbel", "attention"] = "attention"
    size: int = Field(default=8, ge=2, le=64, description="N, the views in a context")
    task: Literal["image", "object"] = Field(default="image", description="`object` is the agent of RANa's section 6")
    clip_width: int = Field(default=512, ge=1, description="Of OpenCLIP's features, for that agent")

    @property
    def motions(self) -> list[Motion]:
        return [*Action, *(Tilt if self.task == "object" else ())]

    @property
    def actions(self) -> int:
        return 1 + len(self.motions)

    @property
    def goal(self) -> int:
        return 2 * self.clip_width if self.task == "object" else self.pair

    @property
    def item(self) -> int:
        """Equation 1's two halves, of which an object goal has only the first."""
        return self.pair * (1 if self.task == "object" else 2)

    @property
    def croco(self) -> CrocoShape | None:
        return DEBIT.get(self.binocular) if isinstance(self.binocular, str) else self.binocular

    @property
    def pair(self) -> int:
        """The size of g(a, b)."""
        return self.croco.channels * self.croco.side**2 if self.croco else LIGHT_PAIR

    def inputs(self) -> dict[str, tuple[int, ...]]:
        """What the recurrent core reads at one step, beside its state.

        `previous` is 0 at the start, and otherwise 1 more than the last action's logit. `items` are equation 1's.
        `waypoints` hold bearing, distance and confidence, and `noise` is Gumbel noise.
        """
        shapes: dict[str, tuple[int, ...]] = {"monocular": (MONOCULAR,), "goal": (self.goal,), "previous": ()}
        if not self.croco:
            shapes["clearance"] = (HEADINGS,)
        if self.context != "none":
            shapes["items"] = (self.size, self.item)
            if self.context == "linked":
                shapes["waypoints"] = (self.size, 3)
            if self.fusion == "gumbel":
                shapes["noise"] = (self.size,)
        return shapes
