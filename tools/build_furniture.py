"""Rebuild the simulator's furniture pack from the catalogues of Debian's `sweethome3d-furniture`.

pip install fast_simplification
python tools/build_furniture.py /usr/share/sweethome3d/furniture sim_bridge/simulators/assets
"""

import io
import json
import re
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

CATALOGUES = {
    "S": ("Scopia", "CC-BY-3.0"),
    "K": ("KatorLegaz", "CC-BY-3.0-US"),
    "B": ("BlendSwap-CC-BY", "CC-BY-3.0"),
    "Z": ("BlendSwap-CC-0", "CC0-1.0"),
}
CHOSEN = {
    "bed": "S3 S4 S77 S344 B77 B10 Z2 Z3 Z88",
    "sofa": "S32 S37 S74 S75 S76 S86 K56 K57 B80 B119 Z95 Z132",
    "armchair": "S23 S24 S25 S69 S89 K47 B87 Z86",
    "chair": "S29 S30 S31 S62 S81 S92 K51 K72 B13 B24 Z26 Z79",
    "table": "S26 S39 S93 S94 S96 S338 B12 Z27 Z48",
    "coffee table": "S33 S34 S91 S177 B22",
    "desk": "S82 S84 B7 B54 B79 Z152 K73",
    "wardrobe": "S5 B63 B135 Z68 Z146",
    "bookcase": "S27 S45 S83 K55 K80 B121 Z6 Z61 S78",
    "cabinet": "S28 S46 K74 B75 B130 B82 Z74 S290",
    "nightstand": "B5 Z4",
    "counter": "B33 B36 B37 Z144 Z153 Z165",
    "stove": "B44 K86",
    "fridge": "K29 Z128 Z151",
    "washer": "S131 S132 B65",
    "toilet": "B60 B132 Z57",
    "washbasin": "S68 S73 B64 Z62 Z122",
    "bath": "B3 S110 S374",
    "plant": "S36 S157 B78 B81 B85 Z113 Z126",
    "tv": "S40 S210 Z22",
    "lamp": "S87 S101 K42",
    "ornament": "S43 S44 S55 S57 S50 S102 S143 S191 B48 Z44 K76",
    "clutter": "S60 S145 S149 S174 S194 S167 K26 B50 B103 Z73 S165 S186",
    "wall cabinet": "B41 B70 Z145 Z172 Z174 B30",
    "fixture": "S141 S155 S133 Z96 Z82 Z58 Z39 Z137 S139",
    "radiator": "B114 Z34 Z36",
    "door": "S52 S216 K8 K10 K12",
    "curtain": "S154",
}
TRIANGLES = 1800
TEXTURE_PX = 128


def read_catalogue(folder: Path) -> dict[str, dict[str, str]]:
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    text = (folder / "PluginFurnitureCatalog.properties").read_text("latin1")
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", text, re.MULTILINE):
        entries[number][key] = value.encode("latin1").decode("unicode_escape")
    return entries


def lighten(part: trimesh.Trimesh, budget: int) -> trimesh.Trimesh:
    """Fewer triangles, and a small texture that a JPEG can hold."""
    material = getattr(part.visual, "material", None)
    image, uv = getattr(material, "image", None), getattr(part.visual, "uv", None)
    textured = image is not None and uv is not None
    light = trimesh.Trimesh(part.vertices, part.faces, process=not textured)
    if len(light.faces) > budget * (2 if textured else 1):
        light.merge_vertices()
        light = light.simplify_quadric_decimation(face_count=budget)
        uv = light.vertices[:, :2] + 0.7 * light.vertices[:, 2:]
    if textured:
        encoded = io.BytesIO()
        image.convert("RGB").resize((TEXTURE_PX, TEXTURE_PX)).save(encoded, "JPEG", quality=85)
        texture = Image.open(encoded)
        light.visual = TextureVisuals(uv=uv, material=PBRMaterial(baseColorTexture=texture))
    else:
        colour = [*getattr(material, "diffuse", (200, 200, 200))[:3], 255]
        light.visual = TextureVisuals(material=PBRMaterial(baseColorFactor=np.array(colour, np.uint8)))
    return light


def read_model(folder: Path, entry: dict[str, str]) -> list[trimesh.Trimesh]:
    """The model's parts at their real size: Y up, front towards +Z, standing on the origin."""
    parts = trimesh.load_scene(folder / entry["model"].lstrip("/")).dump()
    parts = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    corners = np.vstack([part.vertices @ rotation.T for part in parts])
    low, high = corners.min(0), corners.max(0)
    size = np.array([float(entry[side]) for side in ("width", "height", "depth")]) / 100
    for part in parts:
        # Rounding to a binary fraction of a metre halves the compressed size.
        placed = ((part.vertices @ rotation.T - low) / (high - low) - [0.5, 0, 0.5]) * size
        part.vertices = np.round(placed * 1024) / 1024
    total = sum(len(part.faces) for part in parts)
    parts = [lighten(part, max(200, TRIANGLES * len(part.faces) // total)) for part in parts]
    for part in parts:
        part.vertices = np.round(part.vertices * 1024) / 1024
    return [part for part in parts if len(part.faces)]


def main(source: Path, target: Path) -> None:
    scene, index = trimesh.Scene(), []
    with tempfile.TemporaryDirectory() as scratch:
        for letter, (name, _) in CATALOGUES.items():
            zipfile.ZipFile(source / f"{name}.sh3f").extractall(Path(scratch, letter))
        catalogues = {letter: read_catalogue(Path(scratch, letter)) for letter in CATALOGUES}
        for category, keys in CHOSEN.items():
            for key in keys.split():
                entry = catalogues[key[0]][key[1:]]
                for number, part in enumerate(read_model(Path(scratch, key[0]), entry)):
                    scene.add_geometry(part, geom_name=f"{key}/{number}")
                catalogue, licence = CATALOGUES[key[0]]
                credit = {"title": entry["name"], "creator": entry["creator"], "catalogue": catalogue}
                index.append({"key": key, "category": category, **credit, "licence": licence})
    with zipfile.ZipFile(target / "furniture.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("furniture.glb", scene.export(file_type="glb", include_normals=False))
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in index)
    (target / "furniture.json").write_text(f"[\n{lines}\n]\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
