"""Reading users' files into checked values."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from rana_ros.core.errors import RanaError

_Value = TypeVar("_Value")


def read_json(path: Path, kind: TypeAdapter[_Value]) -> _Value:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise RanaError(f"cannot read {path} as JSON: {getattr(error, 'strerror', None) or error}") from None
    return checked(content, kind, path)


def load_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise RanaError(f"cannot read {path}: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    content = load_yaml(path)
    if not isinstance(content, dict):
        raise RanaError(f"{path} holds no `name: value` lines")
    return content


def read_settings(path: Path) -> dict[str, Any]:
    """The dotted values of a settings file, which may be a ROS parameter file for all nodes (`/**`)."""

    def flatten(tree: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in tree.items():
            if name in ("/**", "ros__parameters") and isinstance(value, dict):
                yield from flatten(value, prefix)
            elif isinstance(value, dict):
                yield from flatten(value, f"{prefix}{name}.")
            elif name != "use_sim_time":
                yield f"{prefix}{name}", value

    return dict(flatten(read_yaml(path), ""))


def checked(content: Any, kind: TypeAdapter[_Value], path: Path) -> _Value:
    try:
        return kind.validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise RanaError(f"{path}, at {'.'.join(map(str, first['loc'])) or 'the top'}: {first['msg']}") from None
