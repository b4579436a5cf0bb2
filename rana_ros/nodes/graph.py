"""What the ROS graph says about a topic."""

from typing import Any


def type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def why_silent(node: Any, topic: str, kind: Any, *alike: Any) -> str:
    """Names the topic's publishers with their QoS; or with none, the published topics of that type or one `alike`."""
    name = node.resolve_topic_name(topic)
    if publishers := node.get_publishers_info_by_topic(topic):
        described = (
            f"{one.node_name} ({one.topic_type}, {one.qos_profile.reliability.name}, {one.qos_profile.durability.name})"
            for one in publishers
        )
        return f"nothing new on {name} as {type_name(kind)}, from {', '.join(described)}"
    wanted = set(map(type_name, (kind, *alike)))
    others = [
        other
        for other, types in node.get_topic_names_and_types()
        if wanted & set(types) and node.count_publishers(other) and not other.endswith("debug/image")
    ]
    hint = ": set camera.compressed" if f"{name}/compressed" in others else ""
    return f"nothing publishes {name}" + (f", but there is {', '.join(others[:6])}{hint}" if others else "")
