"""robot.launch.py for a stock TurtleBot 4. Run it on a computer beside the robot, whose Raspberry Pi is too slow."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import SetParameter

COMMON = {"robot.base": "create3", "robot.radius_m": 0.175, "camera.compressed": True, "lidar.yaw_deg": 90.0}
MODELS = {
    "standard": {"camera.height_m": 0.244, "camera.forward_m": -0.06, "lidar.forward_m": -0.04},
    "lite": {"camera.height_m": 0.186, "camera.forward_m": -0.037, "lidar.forward_m": 0.004},
}


def robot(context: object) -> list[GroupAction]:
    settings = COMMON | MODELS[LaunchConfiguration("model").perform(context)]
    nodes = IncludeLaunchDescription(PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/robot.launch.py"]))
    return [GroupAction([*(SetParameter(name, value) for name, value in settings.items()), nodes])]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("model", default_value="standard", choices=list(MODELS)),
            DeclareLaunchArgument("store", default_value="", description="The store's folder"),
            DeclareLaunchArgument(
                "params", default_value="", description="A parameter file, which overrules the model"
            ),
            DeclareLaunchArgument("namespace", default_value=""),
            DeclareLaunchArgument("image", default_value="oakd/rgb/preview/image_raw"),
            DeclareLaunchArgument("camera_info", default_value="oakd/rgb/preview/camera_info"),
            OpaqueFunction(function=robot),
        ]
    )
