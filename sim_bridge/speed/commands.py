"""Whole `rana` commands."""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from rana_ros.camera.images import to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.store.store import Store
from sim_bridge.speed.measuring import Result, chill
from sim_bridge.speed.workload import Workload

_RANA = Path(sys.executable).with_name("rana")
_TIMER = """
import resource, subprocess, sys, time
started_s = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(1000 * (time.perf_counter() - started_s), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
sys.exit(code)
"""
"""A child's peak memory starts from its parent's, so the command is started by a small one."""


def _run(name: str, times: int, *command: object) -> Result:
    timed = [sys.executable, "-c", _TIMER, *map(str, command)]
    runs = [subprocess.run(timed, capture_output=True, text=True) for _ in range(times)]
    if failed := next((run for run in runs if run.returncode), None):
        raise RanaError(f"{' '.join(timed[3:5])} failed: {''.join(failed.stderr.splitlines()[-1:])}")
    ms, peak_mb = np.median([[*map(float, run.stdout.split())] for run in runs], axis=0).tolist()
    return Result(name, ms, round(peak_mb))


def start_help(work: Workload) -> Iterator[Result]:
    ours, bare = _run("", 5, _RANA, "--help"), _run("", 5, sys.executable, "-c", "")
    yield Result("start.help", ours.ms, ours.peak_mb, {}, bare.ms, "a bare Python")


def start_query(work: Workload) -> Iterator[Result]:
    (photo := work.folder / "photo.jpg").write_bytes(to_jpeg(work.frames[-1].image))
    chill(work.store)
    cold, warm = (_run("", times, _RANA, "query", "--store", work.store, photo) for times in (1, 3))
    yield Result("start.query", warm.ms, warm.peak_mb, {"cold_ms": round(cold.ms)})


def ingest_command(work: Workload) -> Iterator[Result]:
    """A folder of new photos, which are then forgotten."""
    (folder := work.folder / uuid.uuid4().hex).mkdir()
    for number, frame in enumerate(work.keyframes):
        image = frame.image.copy()
        image[0, :5] = np.random.default_rng().integers(256, size=(5, 3))  # What was forgotten is never added again.
        Image.fromarray(image).save(folder / f"{number}.png")
    store, hfov_deg = Store(work.store), work.frames[0].camera.hfov_deg
    last = store.arrivals()[-1][0]
    try:
        options = "--store", work.store, "--hfov", hfov_deg, "--set", f"ingest.quota={2 * work.views + 100}"
        result = _run("ingest.command", 1, _RANA, "ingest", *options, folder)
    finally:
        store.forget([view for _, view, _ in store.arrivals(last)])
    yield result


def report(work: Workload) -> Iterator[Result]:
    yield _run("report", 1, _RANA, "report", "--store", work.store, "--out", work.folder / "report.html")


def describe(work: Workload) -> Iterator[Result]:
    work.index_objects()
    captioner = work.without_captions().settings.models.captioner
    yield _run("describe", 1, _RANA, "describe", "--store", work.store, "--set", f"models.captioner={captioner}")
