"""Writing networks as model bundles."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from rana_ros.core.bundle import MANIFEST, Graph, Manifest, sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.shapes import IMAGE_PX, LENS, PAIR_CLUES, PATCH, PATCH_CLUES, PATCHES, TOKEN
from rana_ros.networks.binocular import Judge, Lift, Match


def to_onnx(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], batched: Collection[str] = ()
) -> onnx.ModelProto:
    """The inputs named in `batched` take any number of rows."""
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple({0: "pairs"} if name in batched else {} for name in inputs) if batched else None,
            opset_version=20,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    del model.graph.value_info[:]
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        del part.metadata_props[:]
    return model


def write_bundle(
    folder: Path, graphs: dict[str, onnx.ModelProto], files: dict[str, bytes] | None = None, **description: Any
) -> None:
    """The manifest goes last, so that an interrupted export is never taken for a whole one."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = {}
    for name, data in (files or {}).items():
        (folder / name).write_bytes(data)
    for name, model in graphs.items():
        data = model.SerializeToString()
        (folder / name).write_bytes(data)
        entries[name] = Graph(sha256=sha256(data), inputs=_types(model.graph.input), outputs=_types(model.graph.output))
    (folder / MANIFEST).write_text(Manifest(graphs=entries, **description).model_dump_json(indent=1) + "\n")


def _types(values: Iterable[onnx.ValueInfoProto]) -> dict[str, str]:
    return {value.name: onnx.helper.printable_type(value.type) for value in values}


def quantised(quantise: Callable[..., object], model: onnx.ModelProto, **options: Any) -> onnx.ModelProto:
    """Seven-bit weights cannot saturate on processors without VNNI, so all of them give the same answers."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder) / "exact.onnx")
        logging.disable(logging.WARNING)
        quantise(
            path, path.with_stem("small"), per_channel=True, reduce_range=True, weight_type=QuantType.QInt8, **options
        )
        logging.disable(logging.NOTSET)
        return onnx.load(path.with_stem("small"))


def in_int8(model: onnx.ModelProto, **options: Any) -> onnx.ModelProto:
    return quantised(quantize_dynamic, model, op_types_to_quantize=["MatMul"], **options)


def transformer_in_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """The second layer of each MLP reads values of too wide a range for bytes, so it stays as it is."""
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    weighed = [(node.name, shapes.get(node.input[1], ())) for node in model.graph.node if node.op_type == "MatMul"]
    narrowing = [name for name, shape in weighed if len(shape) == 2 and shape[0] > 2 * shape[1]]
    return in_int8(model, nodes_to_exclude=narrowing)


def hub_file(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source) / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, name))
    except (OSError, ValueError) as error:
        raise RanaError(f"cannot get {name} of {source}: {str(error).splitlines()[0]}") from None


def pretrained(kind: Any, source: str) -> Any:
    """A `transformers` model, named as on Hugging Face or by its folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = kind.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise RanaError(f"cannot load {source}: {str(error).splitlines()[0]}") from None
    if report["missing_keys"]:
        raise RanaError(f"{source} is no {kind.__name__}: it lacks {min(report['missing_keys'])}")
    return model.eval()


def export_encoder(source: str, folder: Path) -> None:
    """Export DINOv2-small, named as on Hugging Face or by its folder, in float32 and int8."""
    from rana_ros.networks.dinov2 import Encoder

    try:
        encoder = Encoder(source)
    except (OSError, ValueError) as error:
        raise RanaError(f"cannot load DINOv2-small from {source}: {str(error).splitlines()[0]}") from None
    image = torch.zeros(1, IMAGE_PX, IMAGE_PX, 3, dtype=torch.uint8)
    exact = to_onnx(encoder, {"image": image}, ["descriptor", "tokens"])
    write_bundle(
        folder,
        {"float32.onnx": exact, "int8.onnx": in_int8(exact)},
        name="DINOv2-small",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {IMAGE_PX} by {IMAGE_PX} without cropping",
        training={"source": source, "frozen": True},
    )


def export_head(lift: Lift, judge: Judge, folder: Path, training: dict[str, Any]) -> None:
    def blank(*shape: int) -> Tensor:
        return torch.zeros(shape)

    views = {"source": blank(2, PATCHES, PATCH), "target": blank(2, PATCHES, PATCH)}
    clues = {"patch_clues": blank(3, 2, PATCHES, PATCH_CLUES), "pair_clues": blank(3, PAIR_CLUES)}
    image = {"tokens": blank(1, PATCHES, TOKEN), "lens": blank(1, PATCHES, LENS)}
    write_bundle(
        folder,
        {
            "lift.onnx": to_onnx(lift, image, ["patches", "scan"]),
            "match.onnx": to_onnx(Match(), views, ["partner", "best", "window"], batched=views),
            "judge.onnx": to_onnx(judge, clues, ["verdict"], batched=clues),
        },
        name="binocular head",
        licence="Apache-2.0",
        preprocessing="Tokens from the DINOv2-small bundle; the lens from rana_ros.perception.lens",
        training=training,
    )
