"""The bundle of DETR, calibrated for int8 without a data set."""

import json
from pathlib import Path

import cv2
import numpy as np
import torch
from onnxruntime import quantization
from safetensors.torch import load_file

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import DETECTOR_PX
from rana_ros.networks.detr import Detr
from rana_ros.networks.export import hub_file, quantised, to_onnx, write_bundle

_CALIBRATION_IMAGES = 8


def _dead_leaves(rng: np.random.Generator) -> Array:
    """Shapes that hide each other, at all sizes. Their statistics are near a photo's, so no data set is needed."""
    image = np.zeros((DETECTOR_PX, DETECTOR_PX, 3), np.uint8)
    for radius in np.sort(4 / np.sqrt(rng.uniform(2e-4, 1, 1500)))[::-1]:
        colour = np.clip(rng.uniform(0, 255) + rng.normal(0, 30, 3), 0, 255).tolist()
        at = rng.integers(0, DETECTOR_PX, 2)
        if rng.random() < 0.5:
            cv2.circle(image, at.tolist(), int(radius), colour, -1)
        else:
            cv2.rectangle(image, at.tolist(), (at + rng.uniform(-2, 2, 2) * radius).astype(int).tolist(), colour, -1)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2)))


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._inputs = ({"image": _dead_leaves(rng)[None]} for _ in range(_CALIBRATION_IMAGES))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def export_detector(source: str, folder: Path) -> None:
    """In float32, and with the ResNet in int8."""
    names = json.loads(hub_file(source, "config.json").read_bytes())["id2label"]
    try:
        detr = Detr(load_file(hub_file(source, "model.safetensors")), DETECTOR_PX)
    except (RuntimeError, KeyError):
        raise RanaError(f"{source} is not DETR on a ResNet-50, as facebook/detr-resnet-50 is") from None
    image = torch.zeros(1, DETECTOR_PX, DETECTOR_PX, 3, dtype=torch.uint8)
    exact = to_onnx(detr, {"image": image}, ["chances", "boxes"])
    convolutions = [number for number, node in enumerate(exact.graph.node) if node.op_type == "Conv"]
    small = quantised(
        quantization.quantize_static,
        exact,
        calibration_data_reader=_Calibration(),
        nodes_to_quantize=[node.name for node in exact.graph.node[convolutions[0] : convolutions[-1]]],
        activation_type=quantization.QuantType.QUInt8,
        quant_format=quantization.QuantFormat.QOperator,
    )
    labels = [names.get(str(number), "N/A") for number in range(detr.class_labels_classifier.out_features - 1)]
    write_bundle(
        folder,
        {"float32.onnx": exact, "int8.onnx": small},
        name="DETR",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {DETECTOR_PX} by {DETECTOR_PX} without cropping",
        training={"source": source, "labels": labels},
    )
