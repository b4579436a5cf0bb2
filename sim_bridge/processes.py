"""The four nodes as child processes, where there may be no `ros2 launch`."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from typing_extensions import Self

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import PACKAGE

if TYPE_CHECKING:
    from rana_ros.nodes.client import Client

MODULES = {
    "habitat_bridge": "sim_bridge.node",
    "ingest": "rana_ros.nodes.ingest",
    "retrieval": "rana_ros.nodes.retrieval",
    "policy": "rana_ros.nodes.policy",
}


def private_network() -> dict[str, str]:
    """Environment variables that keep DDS on loopback, in a domain that no robot is likely to share."""
    return {
        "ROS_DOMAIN_ID": str(random.SystemRandom().randrange(40, 100)),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(PACKAGE / "config" / "fastdds_loopback.xml"),
    }


class Nodes:
    """Use it in a `with` block. Each node's parameters and log are kept in `folder`."""

    def __init__(self, folder: Path, namespace: str = "") -> None:
        self._folder, self._namespace = folder, namespace
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, parameters: Mapping[str, Any], module: str | None = None) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / f"{name}.yaml"
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}, allow_unicode=True), "utf-8")
        command = [
            sys.executable,
            "-m",
            "rana_ros.nodes.start",
            module or MODULES[name],
            "--ros-args",
            "--params-file",
            str(file),
        ]
        command += ["-r", f"__ns:=/{self._namespace}", "-r", "/clock:=clock"]  # Each simulator has a time of its own.
        environment = os.environ | {"ROS_LOG_DIR": str(self._folder / "ros"), "OMP_NUM_THREADS": "1"}
        with (self._folder / f"{name}.log").open("wb") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def wait_until_up(self, client: "Client") -> None:
        """A node's services appear before it has finished starting, but are answered only afterwards."""
        from rcl_interfaces.srv import ListParameters

        for name in self.processes:
            probe = client.node.create_client(ListParameters, f"{name}/list_parameters")
            while not probe.wait_for_service(0.2):
                self.check()
            # DDS loses a request or its answer while the two sides are still finding each other.
            answers: list[Any] = []
            while not any(answer.done() for answer in answers):
                self.check()
                answers.append(probe.call_async(ListParameters.Request()))
                time.sleep(0.2)

    def check(self) -> None:
        """Raise the last words of any node that has ended."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                log = self._folder / f"{name}.log"
                raise RanaError(f"the {name} node ended: {''.join(log.read_text().splitlines()[-1:])} (see {log})")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
