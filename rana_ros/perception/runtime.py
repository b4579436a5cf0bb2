"""Exported networks on ONNX Runtime."""

import onnxruntime

from rana_ros.core.bundle import Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


class Network:
    def __init__(self, bundle: Bundle, name: str, settings: ModelSettings) -> None:
        provider = _PROVIDERS[settings.provider]
        absent = RanaError(
            f"ONNX Runtime has no working {provider}: install onnxruntime-gpu, or set models.provider=cpu"
        )
        if provider not in onnxruntime.get_available_providers():
            raise absent
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings.threads
        self._session = onnxruntime.InferenceSession(bundle.graph(name), options, providers=[provider])
        if provider not in self._session.get_providers():
            raise absent
        self.checksum = bundle.checksum(name)

    def __call__(self, **inputs: Array) -> list[Array]:
        return list(self._session.run(None, inputs))
