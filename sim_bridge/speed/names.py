"""The function that gives each benchmark. Their modules need PyTorch or ROS, so each is imported only if it is run."""

BENCHMARKS = {
    **dict.fromkeys(["step.agent", "step.rana_t", "step.rana_t.int8"], "steps:time_steps"),
    "context.dynamic": "upkeep:dynamic_context",
    **dict.fromkeys(["start", "search", "search.photo"], "services:start_and_search"),
    "start.help": "commands:start_help",
    "start.query": "commands:start_query",
    **dict.fromkeys(["find.words", "find.photo"], "services:find"),
    "describe": "commands:describe",
    "find.demand": "services:find_demand",
    "go": "services:go",
    "report": "commands:report",
    "ingest": "upkeep:ingest",
    "ingest.command": "commands:ingest_command",
    "train": "training:train",
}
_OF_A_FLEET = "turmoil", "kills", "full_disk", "damage", "delay", "copy", "idle", "laps", "offline"
FLEET = [f"fleet.{name}" for name in _OF_A_FLEET]
