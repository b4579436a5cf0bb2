"""The one settings model behind the CLI, the ROS parameters and the reference page."""

import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from platformdirs import user_cache_path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from rana_ros.core.errors import RanaError

PACKAGE = Path(__file__).parents[1]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
_Model = TypeVar("_Model", bound=BaseModel)
ContextKind = Literal["linked", "static", "dynamic", "random", "none"]
PolicyKind = Literal["agent", "follower"]
QUOTA = 100_000
PASSWORD_ADVICE = "fleet.url must hold no password, since anyone can read a node's parameters: put it in ~/.pgpass"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _exported(name: str, what: str) -> Any:
    description = f"The bundle of {what}. Default: `rana_ros/{name}` in the user's cache"
    return Field(default_factory=lambda: user_cache_path("rana_ros") / name, description=description)


class ModelSettings(Section):
    encoder: Folder = _exported("dinov2-small", "DINOv2")
    head: Folder = Field(
        default_factory=lambda: PACKAGE / "models" / "binocular",
        description="The binocular head's bundle. Default: the shipped one",
    )
    agent: Folder = Field(
        default_factory=lambda: PACKAGE / "models" / "agent", description="The agent's bundle. Default: the shipped one"
    )
    detector: Folder = _exported("detr-resnet-50", "the detector")
    namer: Folder = _exported("siglip-base", "SigLIP, which names the detector's boxes")
    captioner: Folder = _exported("smolvlm-256m", "SmolVLM, which captions views if it is there")
    sentences: Folder = _exported("all-MiniLM-L6-v2", "the sentence embedding")
    clip: Folder = _exported("open-clip", "OpenCLIP, which is used if it is there")
    cache_mb: int | None = Field(
        default=None, ge=0, description="For what the agent has made of stored views. Default: 256 with CroCo, else 8"
    )
    provider: Literal["cpu", "cuda", "tensorrt"] = Field(
        default="cpu", description="ONNX Runtime's provider. The CPU runs DINOv2 in int8"
    )
    threads: int = Field(default=1, ge=1, description="Threads for each network")


class CameraSettings(Section):
    height_m: float = Field(default=1.0, gt=0, le=3, description="Of the lens above the floor. The nodes need it set")
    pitch_deg: float = Field(default=0.0, ge=-45, le=45, description="Positive when the camera looks down")
    forward_m: float = Field(default=0.0, ge=-1, le=1, description="Of the lens from the middle of the base")
    left_m: float = Field(default=0.0, ge=-1, le=1, description="Likewise, to the left")
    rotation_deg: int = Field(
        default=0, ge=0, le=270, multiple_of=90, description="The clockwise turn that sets the picture upright"
    )
    hfov_deg: float | None = Field(
        default=None, ge=10, le=150, description="Across the picture as published, for a camera with no calibration"
    )
    compressed: bool = Field(default=False, description="Read `camera/image_raw/compressed`")

    def with_hfov(self, hfov_deg: float | None) -> "CameraSettings":
        """Another lens on the same mounting."""
        values = {**self.model_dump(), "hfov_deg": hfov_deg}
        return make_settings({f"camera.{name}": value for name, value in values.items()}).camera

    def upright(self, hfov_deg: float | None) -> "CameraSettings":
        """Another camera, held upright where this one is."""
        return self.with_hfov(hfov_deg).model_copy(update={"rotation_deg": 0})


class RobotSettings(Section):
    name: str = Field(default="robot", min_length=1, description="Recorded with each view")
    radius_m: float = Field(default=0.18, gt=0, le=1, description="Of a circle round the body. The nodes need it set")
    speed_mps: float = Field(default=0.2, gt=0, le=2, description="Highest forward speed")
    turn_rps: float = Field(default=0.8, gt=0, le=4, description="Highest turning speed, in radians a second")
    accel_mps2: float = Field(default=0.5, ge=0.05, le=5, description="Highest acceleration. A safety stop ignores it")
    turn_accel_rps2: float = Field(default=2.5, ge=0.2, le=20, description="Likewise, in turning")
    shortcuts: bool = Field(default=False, description="Cross ground that looks free, but that no robot has driven")
    leeway_m: float = Field(
        default=0.3, ge=0.2, le=2, description="Without shortcuts: how far from a recorded drive the robot may stray"
    )
    base: Literal["generic", "create3"] = Field(
        default="generic", description="`create3` reads that base's hazards, dock and e-stop, as on a TurtleBot 4"
    )
    stamped_cmd_vel: bool | None = Field(
        default=None, description="`TwistStamped` on `cmd_vel`, not `Twist`. Default: what its subscriber takes"
    )
    sensor_timeout_s: float = Field(
        default=0.4, gt=0, description="Stop when the camera or odometry is silent this long"
    )


class LidarSettings(Section):
    forward_m: float = Field(default=0.0, ge=-1, le=1, description="Of the lidar behind `scan`, if there is one")
    left_m: float = Field(default=0.0, ge=-1, le=1, description="Likewise, to the left")
    yaw_deg: float = Field(default=0.0, ge=-360, le=360, description="Where its angle zero points, anticlockwise")
    timeout_s: float = Field(default=0.4, gt=0, description="Stop when it is silent this long")


class IngestSettings(Section):
    record: bool = Field(default=False, description="Record from the start, without `rana record on`")
    keyframe_m: float = Field(default=0.25, gt=0, description="Keep a frame after moving this far")
    keyframe_deg: float = Field(default=15.0, gt=0, description="Keep a frame after turning this far")
    reserve_mb: int = Field(default=200, ge=0, description="Recording stops when less of the disk is free")
    quota: int = Field(
        default=QUOTA, ge=1, description="Recording stops at so many views. In a fleet, the site's counts"
    )
    skip_covered: bool = Field(default=True, description="Leave out stretches of a drive that the store shows already")


def _without_password(url: str | None) -> str | None:
    """A `ValueError` would be reported with the value."""
    if url and re.search(r"password\s*=|://.*:.*@", url, re.IGNORECASE | re.DOTALL):
        raise RanaError(PASSWORD_ADVICE)
    return url or None


class FleetSettings(Section):
    url: Annotated[str | None, AfterValidator(_without_password)] = Field(
        default=None, description="The site's PostgreSQL, in any form that libpq takes, with no password"
    )


class ContextSettings(Section):
    kind: ContextKind | None = Field(
        default=None,
        description="`linked`, `static`, `dynamic`, `random` or `none`. Default: the agent's own, else `linked`",
    )
    size: int = Field(
        default=8, ge=2, le=64, description="N, the views in the follower's context. An agent has its own"
    )
    shortlist: int = Field(default=100, ge=1, description="`static`: nearest views that MMR chooses from")
    beta: float = Field(default=0.5, ge=0, le=1, description="`static`: MMR's weight on relevance")
    graph: Literal["sparse_weighted", "sparse_binary", "dense_weighted"] = Field(
        default="sparse_weighted", description="`dynamic`: the paper's SWG, SBG or DWG"
    )
    threshold: float | None = Field(
        default=None, ge=-1, le=1, description="`dynamic`: least similarity of an edge. Default: 0.75, or 0.4 if dense"
    )


class ObjectSettings(Section):
    index: bool = Field(default=True, description="Look for objects in stored views, in the background")
    prompt: str = Field(
        default="a picture of a {} inside a house",
        pattern=r"\{\}",
        description="For OpenCLIP; `{}` stands for the words",
    )
    categories: str = Field(
        default="chair, bed, plant, toilet, tv, sofa", description="OpenCLIP's softmax is over these and the words"
    )
    least_share: float = Field(
        default=0.7, ge=0, le=1, description="Of that softmax, below which OpenCLIP has not seen the thing"
    )


def _without_user(url: str | None) -> str | None:
    if url and not re.fullmatch(r"https?://[^@\s?]+", url):
        raise RanaError("language.url must start with http:// or https://, and hold no key: put that in RANA_API_KEY")
    return url or None


class LanguageSettings(Section):
    describe: bool = Field(
        default=True, description="The retrieval node builds the scene tree before any demand needs it"
    )
    url: Annotated[str | None, AfterValidator(_without_user)] = Field(
        default=None,
        description="An OpenAI-compatible server, which is then sent pictures. Default: the embedded model",
    )
    model: str = Field(default="default", min_length=1, description="The server's name for a model that reads pictures")
    timeout_s: float = Field(default=120.0, gt=0, description="For one reply")
    retries: int = Field(default=4, ge=0, le=20, description="After a failed request; likewise after a malformed reply")
    concurrency: int = Field(default=4, ge=1, le=256, description="Requests under way at once")


class MissionSettings(Section):
    policy: PolicyKind | None = Field(
        default=None,
        description="`agent` or `follower`. Default: `agent`, unless the shipped one would lack `linked` context",
    )
    max_steps: int = Field(default=1500, ge=1, description="Moves and turns before a mission is timed out")
    wait_s: float = Field(default=3.0, ge=0, description="For an obstacle to move, before going round it")
    patience_s: float = Field(default=20.0, ge=0, description="For a way to open, where there is none round")


class Settings(Section):
    store: Folder | None = Field(default=None, description="The store's folder, for the nodes")
    autostart: bool = Field(default=True, description="Each node activates itself, with no lifecycle manager")
    models: ModelSettings = Field(default_factory=ModelSettings)
    camera: CameraSettings = Field(default_factory=CameraSettings)
    robot: RobotSettings = Field(default_factory=RobotSettings)
    lidar: LidarSettings = Field(default_factory=LidarSettings)
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    fleet: FleetSettings = Field(default_factory=FleetSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    objects: ObjectSettings = Field(default_factory=ObjectSettings)
    language: LanguageSettings = Field(default_factory=LanguageSettings)
    mission: MissionSettings = Field(default_factory=MissionSettings)

    @property
    def policy(self) -> PolicyKind:
        """The shipped agent needs `linked` context to find its way. The follower takes a route whatever the kind."""
        unsuited = self.context.kind not in (None, "linked") and self.models.agent == ModelSettings().agent
        return self.mission.policy or ("follower" if unsuited else "agent")

    def unset(self, *names: str) -> str | None:
        """Asks for those of the dotted names that were left at their defaults, which fit no real robot."""
        left = [name for name in names if name.split(".")[1] not in getattr(self, name.split(".")[0]).model_fields_set]
        return f"measure the robot, and set {' and '.join(left)}" if left else None


def fields(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting under its dotted name."""
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from fields(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def make_settings(values: Mapping[str, Any]) -> Settings:
    return make_model(Settings, values)


def make_model(model: type[_Model], values: Mapping[str, Any]) -> _Model:
    """Validate values given under their dotted names."""
    known = [name for name, _ in fields(model)]
    nested: dict[str, Any] = {}
    for name, value in values.items():
        if name not in known:
            guess = difflib.get_close_matches(name, known, 1)
            raise RanaError(f"unknown setting {name!r}" + "".join(f": did you mean {close}?" for close in guess))
        section, _, key = name.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[key] = value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        raise RanaError(f"setting {'.'.join(map(str, first['loc']))} is {first['input']!r}: {first['msg']}") from None
