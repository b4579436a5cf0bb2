"""The names that options take. This imports nothing slow, so that `rana --help` is quick."""

from typing import Literal

RobotName = Literal["paper", "turtlebot", "locobot"]
SimName = Literal["embedded", "habitat"]
