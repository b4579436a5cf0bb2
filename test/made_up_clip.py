"""`made_up_clip.py FOLDER` exports a small OpenCLIP with random weights, and saves `open_clip`'s own outputs."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from rana_ros.networks.export_clip import export_clip

TEXTS = ["a picture of a chair inside a house", "  Grandma’s CAFÉ-table, 1920!", "植物 " * 60]
SHAPE = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 64, "layers": 2, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
}

folder = Path(sys.argv[1])
sys.path.append(str(Path(sys.prefix) / "clip"))
if "+cpu" in torch.__version__:  # Then torchvision's compiled part, which is not needed, may not load to define these.
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
import open_clip  # noqa: E402

(folder / "Small.json").write_text(json.dumps(SHAPE))
open_clip.add_model_config(folder / "Small.json")
torch.manual_seed(0)
model, _, prepare = open_clip.create_model_and_transforms("Small")
torch.save(model.state_dict(), folder / "weights.pt")
export_clip(f"Small:{folder / 'weights.pt'}", folder / "bundle")
image = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((256, 192))
with torch.no_grad():
    seen, read, scale = model.eval()(prepare(image)[None], open_clip.get_tokenizer("Small")(TEXTS))
np.savez(folder / "outputs.npz", image=image, texts=TEXTS, seen=seen, read=read, scale=scale)
