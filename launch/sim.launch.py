"""The nodes of robot.launch.py, with the bridge standing in for the robot."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import Node, SetParameter
from launch_ros.parameter_descriptions import ParameterValue

from sim_bridge.simulators.robots import ROBOTS

BRIDGE = {
    "scene": ("house:10000", str, "A mesh file, house:SEED or office:SEED"),
    "sim": ("embedded", str, "The simulator: embedded or habitat"),
    "seed": ("0", int, "For the start, the photos and the noise"),
    "speed": ("1.0", float, "Simulated seconds in a real one"),
}


def robot(context: object) -> list[GroupAction]:
    settings = ROBOTS[LaunchConfiguration("robot").perform(context)].settings()
    nodes = IncludeLaunchDescription(
        PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/robot.launch.py"]),
        launch_arguments={"use_sim_time": "true"}.items(),
    )
    return [GroupAction([*(SetParameter(name, value) for name, value in settings.items()), nodes])]


def generate_launch_description() -> LaunchDescription:
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name, (_, kind, _) in BRIDGE.items()
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("store", description="The store's folder; each scene needs its own"),
            DeclareLaunchArgument("namespace", default_value=""),
            DeclareLaunchArgument("robot", default_value="paper", choices=list(ROBOTS)),
            *(
                DeclareLaunchArgument(name, default_value=value, description=text)
                for name, (value, _, text) in BRIDGE.items()
            ),
            OpaqueFunction(function=robot),
            Node(
                package="rana_ros",
                executable="habitat_bridge",
                namespace=LaunchConfiguration("namespace"),
                parameters=[{**parameters, "robot": LaunchConfiguration("robot")}],
                output="screen",
                on_exit=Shutdown(reason="the bridge ended"),
            ),
        ]
    )
