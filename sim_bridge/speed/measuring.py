"""What the benchmarks share."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """With no baseline of its own, it is set against the same with the smallest store."""

    name: str
    ms: float
    peak_mb: int
    figures: dict[str, float] = field(default_factory=dict)
    baseline_ms: float | None = None
    baseline: str = ""


@contextmanager
def timing(times_ms: list[float]) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    times_ms.append(1000 * (time.perf_counter() - started_s))


def peak_mb(pid: int | None = None) -> int:
    """Of a process so far. That of this one includes the simulator and the baselines."""
    status = Path(f"/proc/{pid or os.getpid()}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def chill(store: Path) -> None:
    """Out of the kernel's page cache."""
    for path in store.rglob("*.db"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
