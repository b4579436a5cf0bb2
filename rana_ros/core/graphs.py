"""Reading SciPy's shortest paths."""

from rana_ros.core.geometry import Array


def follow(successors: Array, start: int) -> list[int]:
    """To the source of Dijkstra's search, whose predecessors these are. Only the start, where there is no way."""
    path = [start]
    while (following := int(successors[path[-1]])) >= 0:
        path.append(following)
    return path
