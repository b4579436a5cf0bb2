"""Several simulated robots in one scene, each with a store of its own, shared through a site."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import SetRemap


def robots(context: object) -> list[GroupAction]:
    def argument(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    groups = []
    for number in range(1, int(argument("robots")) + 1):
        name = f"robot{number}"
        arguments = {"namespace": name, "store": str(Path(argument("stores")) / name), "seed": str(number)}
        source = PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/sim.launch.py"])
        actions = [
            SetRemap("/clock", "clock"),  # Each simulator has a time of its own.
            IncludeLaunchDescription(source, launch_arguments={**arguments, "robot_name": name}.items()),
        ]
        groups.append(GroupAction(actions))
    return groups


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("fleet", description="The site's PostgreSQL, as the setting fleet.url"),
            DeclareLaunchArgument("stores", description="A folder, in which each robot gets its store"),
            DeclareLaunchArgument("robots", default_value="2", description="They are named robot1, robot2 and so on"),
            OpaqueFunction(function=robots),
        ]
    )
