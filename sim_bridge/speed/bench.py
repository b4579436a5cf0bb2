"""The benchmarks of speed, by name, at each size of store."""

import os
import pkgutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rana_ros.core.settings import make_settings
from rana_ros.perception.vision import Vision
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.evaluation import Stage, Trial
from sim_bridge.processes import private_network
from sim_bridge.speed.measuring import Result
from sim_bridge.speed.names import BENCHMARKS
from sim_bridge.speed.workload import Workload

_OF_NO_SIZE = BENCHMARKS["start.help"], BENCHMARKS["train"]


def run_speed(
    names: Collection[str], scene: str, sizes: Sequence[int], missions: int, values: dict[str, Any], stage: Stage
) -> Iterator[dict[str, Any]]:
    os.environ.update(private_network())
    recorded = min(*sizes, Conditions().views)
    trial = Trial(scene, 0, Conditions(views=recorded), Vision(make_settings(values).models), stage)
    with tempfile.TemporaryDirectory() as folder:
        smallest = Workload(trial, recorded, missions, values, Path(folder))
        for function in dict.fromkeys(BENCHMARKS[name] for name in BENCHMARKS if name in names):
            measure, at_smallest = pkgutil.resolve_name(f"sim_bridge.speed.{function}"), dict[str, Result]()
            for views in [recorded] if function in _OF_NO_SIZE else sorted({*sizes}):
                stage(f"timing {function.partition(':')[2]}, with {views:,} views")(0, 1)
                results = {one.name: one for one in measure(replace(smallest, views=views))}
                at_smallest = results if views == recorded else at_smallest
                for result in (one for one in results.values() if one.name in names):
                    if result.baseline_ms is None:
                        at_smallest = at_smallest or {one.name: one for one in measure(smallest)}
                        baseline = f"the same with {recorded:,} views"
                        result = replace(result, baseline_ms=at_smallest[result.name].ms, baseline=baseline)
                    fields = {"name": result.name, "views": views, "ms": result.ms, "baseline_ms": result.baseline_ms}
                    yield fields | {"baseline": result.baseline, "peak_mb": result.peak_mb} | result.figures
