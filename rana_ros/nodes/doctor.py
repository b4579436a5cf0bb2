"""Asking a robot what is wrong with it."""

import threading
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from rana_ros.core.settings import Settings
from rana_ros.nodes.base import Check
from rana_ros.nodes.client import Client
from rana_ros.nodes.rig import Rig

NODES = ("policy", "retrieval", "ingest")
_LISTEN_S = 4.0


def examine(client: Client, settings: Settings) -> list[Check]:
    """The nodes' own diagnostics. Without a policy node, the same checks of the robot are made here."""
    node, reports, complete = client.node, dict[str, list[Check]](), threading.Event()
    names = {node.resolve_topic_name(name): name for name in NODES}

    def take(message: Any) -> None:
        statuses = [one for one in message.status if one.hardware_id in names]
        if statuses:
            reports[names[statuses[0].hardware_id]] = [
                Check(one.name.rpartition("/")[2], one.level == DiagnosticStatus.OK, one.message) for one in statuses
            ]
        if len(reports) == len(NODES) and all(check.ok for checks in reports.values() for check in checks):
            complete.set()

    node.create_subscription(DiagnosticArray, "/diagnostics", take, 50)
    complete.wait(_LISTEN_S)
    checks = [check for name in NODES for check in reports.get(name, ())]
    if "policy" not in reports:
        rig = Rig(node, settings, time.monotonic)
        for _ in range(2):
            time.sleep(1)
            rig.connect(driving=False)
        checks += rig.checks(decode=True)
    if absent := [name for name in NODES if name not in reports]:
        checks.append(Check("nodes", False, f"{', '.join(absent)} not running in {node.get_namespace()}: launch them"))
    return checks
