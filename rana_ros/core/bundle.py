"""A model bundle: a folder of ONNX files, and a manifest that says what they are."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from rana_ros.core.errors import RanaError

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"


class Graph(BaseModel):
    sha256: str
    inputs: dict[str, str]
    outputs: dict[str, str]


class Manifest(BaseModel):
    name: str
    licence: str
    preprocessing: str
    training: dict[str, Any]
    graphs: dict[str, Graph]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Bundle:
    def __init__(self, folder: Path, remedy: str = "make it with `rana export`") -> None:
        self._folder, self._remedy = folder, remedy
        try:
            self.manifest = Manifest.model_validate_json(self.read(MANIFEST))
        except ValidationError:
            raise RanaError(f"{folder / MANIFEST} is damaged: {remedy}") from None

    def checksum(self, name: str) -> str:
        if name not in self.manifest.graphs:
            raise RanaError(f"{self._folder} holds {self.manifest.name}, which has no {name}: {self._remedy}")
        return self.manifest.graphs[name].sha256

    def graph(self, name: str) -> Path:
        """Once it has been verified. Given the bytes, ONNX Runtime would keep a copy of them."""
        if self.checksum(name) != sha256(self.read(name)):
            raise RanaError(f"{self._folder / name} does not match its checksum: {self._remedy}")
        return self._folder / name

    def read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise RanaError(f"cannot read the model {self._folder / name} ({error.strerror}): {self._remedy}") from None
