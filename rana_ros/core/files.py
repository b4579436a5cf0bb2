"""Reading users' files into checked values."""

import json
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


def checked(content: Any, kind: TypeAdapter[_Value], path: Path) -> _Value:
    try:
        return kind.validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise RanaError(f"{path}, at {'.'.join(map(str, first['loc'])) or 'the top'}: {first['msg']}") from None
