"""The ingest, retrieval and policy nodes, for a robot that publishes a camera and odometry."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.substitutions import EnvironmentVariable, LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rana_ros.core.files import read_settings, read_yaml
from rana_ros.core.settings import make_settings

TOPICS = {"image": "camera/image_raw", "camera_info": "camera/camera_info", "odom": "odom", "cmd_vel": "cmd_vel"}
TOPICS |= {name: name for name in ("scan", "joy", "bumper", "cliff", "e_stop", "docked")}
SETTINGS = {
    "store": ("store", "The store's folder"),
    "fleet": ("fleet.url", "The site's PostgreSQL"),
    "robot_name": ("robot.name", "The robot's name"),
}


def parameter_file(path: Path) -> str | dict[str, object]:
    """ROS reads its own kind of file. A plain one, as `rana --config` also takes, is read here."""
    return str(path) if "ros__parameters" in str(read_yaml(path)) else read_settings(path)


def nodes(context: object) -> list[Node]:
    def argument(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    parameters = [parameter_file(Path(argument("params")).expanduser())] if argument("params") else []
    parameters.append({"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)})
    given = {setting: name for name, (setting, _) in SETTINGS.items() if argument(name)}
    make_settings({setting: argument(name) for setting, name in given.items()})  # A password gets no further.
    parameters += [
        {setting: ParameterValue(LaunchConfiguration(name), value_type=str)} for setting, name in given.items()
    ]
    remappings = [(topic, argument(name)) for name, topic in TOPICS.items()]
    remappings.append((f"{TOPICS['image']}/compressed", f"{argument('image')}/compressed"))
    return [
        Node(
            package="rana_ros",
            executable=name,
            namespace=argument("namespace"),
            parameters=parameters,
            remappings=remappings,
            output="screen",
            # The retrieval node keeps no state of its own, so a new one carries on where the last left off.
            respawn=name == "retrieval",
            respawn_delay=2.0,
            on_exit=None if name == "retrieval" else Shutdown(reason=f"the {name} node ended"),
        )
        for name in ("ingest", "retrieval", "policy")
    ]


def generate_launch_description() -> LaunchDescription:
    profile = os.path.join(get_package_share_directory("rana_ros"), "config", "fastdds.xml")
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=f"{text}, unless `params` names it")
                for name, (_, text) in SETTINGS.items()
            ),
            DeclareLaunchArgument("params", default_value="", description="A parameter file such as config/robot.yaml"),
            DeclareLaunchArgument("namespace", default_value=""),
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            *(
                DeclareLaunchArgument(name, default_value=topic, description="A topic")
                for name, topic in TOPICS.items()
            ),
            SetEnvironmentVariable(variable, EnvironmentVariable(variable, default_value=profile)),
            OpaqueFunction(function=nodes),
        ]
    )
