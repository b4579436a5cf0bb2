"""Exported networks on ONNX Runtime."""

from typing import Any

import onnxruntime
from platformdirs import user_cache_path

from rana_ros.core.bundle import Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}


def precision(settings: ModelSettings) -> str:
    """The graph to use of a foundation model."""
    return "int8.onnx" if settings.provider == "cpu" else "float32.onnx"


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
        self.checksum, providers = bundle.checksum(name), list[Any]([provider])
        if settings.provider == "tensorrt":
            # An engine takes minutes to build. CUDA runs the operators that TensorRT lacks.
            engines = user_cache_path("rana_ros") / "tensorrt" / self.checksum
            engines.mkdir(parents=True, exist_ok=True)
            cache = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
            providers = [(provider, cache), _PROVIDERS["cuda"]]
        self._session = onnxruntime.InferenceSession(str(bundle.graph(name)), options, providers=providers)
        if provider not in self._session.get_providers():
            raise absent
        self.provider = str(self._session.get_providers()[0])

    def __call__(self, **inputs: Array) -> list[Array]:
        return list(self._session.run(None, inputs))
