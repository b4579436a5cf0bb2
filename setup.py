from glob import glob

from setuptools import find_packages, setup

setup(
    name="rana_ros",
    version="0.1.0",
    description="Drive a robot with one camera to a photo, an object or a spoken wish, by pictures stored earlier.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["rana_ros*", "sim_bridge*"]),
    package_data={
        "rana_ros": ["models/*/*", "config/*", "report/*.html", "core/*.yaml", "language/navrag/*.yaml"],
        "sim_bridge": ["simulators/assets/*", "benchmark/demands/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/rana_ros"]),
        ("share/rana_ros", ["package.xml"]),
        ("share/rana_ros/launch", glob("launch/*.launch.py")),
        ("share/rana_ros/config", glob("config/*")),
        ("lib/rana_ros", glob("scripts/*")),
    ],
    install_requires=[
        "cachetools>=5",
        "faiss-cpu>=1.8",
        "filelock",
        "jinja2",
        "mcap",
        "natsort",
        "numpy>=1.24",
        "opencv-python-headless>=4.8",
        "pillow>=10",
        "pillow-heif>=0.18",
        "platformdirs>=4",
        "psycopg[binary]>=3.1",
        "pydantic>=2.6",
        "pyyaml",
        "rich",
        "rosbags>=0.11",
        "scipy>=1.10",
        "tokenizers>=0.20,<1",  # Version 1 has another interface, and transformers does not take it.
        "typer>=0.19",
        "typing_extensions",
        "zstandard",
    ],
    extras_require={
        "cpu": ["onnxruntime"],
        "export": ["torch>=2.11", "transformers>=5", "onnx", "onnxscript"],
        "clip": ["open_clip_torch>=2.24"],
        "llm": ["openai>=1.40"],
        "sim": ["embreex", "psutil", "tensorboard", "trimesh>=4.6"],
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-cachetools",
            "types-psutil",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": ["rana = rana_ros.cli.main:main"],
        "rana.verbs": [f"{verb} = sim_bridge.cli.{verb}:app" for verb in ("bench", "demo", "eval", "sim", "train")],
    },
)
