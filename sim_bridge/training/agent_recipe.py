"""How an agent is trained. `config/agent.yaml` and `config/paper.yaml` are such recipes."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from rana_ros.core.architecture import Architecture
from rana_ros.core.settings import Section
from sim_bridge.names import RobotName, SimName

_Commas = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


class Worlds(Section):
    scenes: Annotated[list[str], _Commas] = Field(default=["house:1000-1011"], min_length=1)
    robots: Annotated[list[RobotName], _Commas] = Field(
        default=["paper"], min_length=1, description="Taken by the scenes in turn"
    )
    dataset: Annotated[Path | None, BeforeValidator(lambda value: value or None)] = Field(
        default=None, description="ObjectNav episodes, whose scenes replace `scenes`"
    )
    scene_dir: Path | None = None
    farthest_m: float = Field(default=10.0, gt=1.5, description="Of a goal that is drawn at random")
    views: int = Field(default=1000, ge=10, description="In each scene's store")
    max_steps: int = Field(default=150, ge=1, description="In an episode")
    random_context: float = Field(default=0.05, ge=0, le=0.5, description="Share of episodes with random views")
    wrong_context: float = Field(default=0.05, ge=0, le=0.5, description="Share with the context of another goal")


class Pretraining(Section):
    """For `rana train monocular` and `rana train croco`."""

    scenes: Annotated[list[str], _Commas] = Field(default=[], description="Taken in turn. Default: generated ones")
    buildings: int = Field(default=60, ge=1, le=4000)
    groups: int = Field(default=40, ge=1, description="Of eight views, in each building")
    steps: int = Field(default=2000, ge=1)
    batch: int = Field(default=4, ge=1, description="Groups in a step, in each process")
    rate: float = Field(default=1e-3, gt=0)


class Imitation(Section):
    rounds: int = Field(default=20, ge=0, description="Of rehearsal, in which stored views stand in")
    steps: int = Field(default=2000, ge=1, description="In each of those, in each process")
    mission_rounds: int = Field(default=0, ge=0, description="Then, of whole missions under the navigator")
    mission_steps: int = Field(default=1000, ge=1)
    updates: int = Field(default=80, ge=1, description="After each round")
    kept_rounds: int = Field(default=100, ge=1, description="The newest rounds, which updates draw on")
    rate: float = Field(default=1e-3, gt=0)


class Ppo(Section):
    """The defaults are DEBiT's, which RANa keeps."""

    rounds: int = Field(default=50, ge=1)
    steps: int = Field(default=2048, ge=1, description="In a round, in each process")
    sequence: int = Field(default=128, ge=1, description="Steps through which the gradient flows back")
    epochs: int = Field(default=4, ge=1)
    minibatches: int = Field(default=1, ge=1)
    rate: float = Field(default=9e-5, gt=0)
    clip: float = Field(default=0.2, gt=0)
    discount: float = Field(default=0.99, gt=0, le=1)
    gae: float = Field(default=0.95, ge=0, le=1)
    value_weight: float = Field(default=0.5, ge=0)
    entropy_weight: float = Field(default=0.01, ge=0)
    most_norm: float = Field(default=0.5, gt=0)


class AgentRecipe(Section):
    seed: int = Field(default=0, ge=0)
    sim: SimName = "embedded"
    agent: Architecture = Field(default_factory=Architecture)
    worlds: Worlds = Field(default_factory=Worlds)
    pretraining: Pretraining = Field(default_factory=Pretraining)
    imitation: Imitation = Field(default_factory=Imitation)
    ppo: Ppo = Field(default_factory=Ppo)
