"""The main job. The arguments and the list of nodes live in feat_ros.graph."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from feat_ros.graph.arguments import ARGUMENTS
from feat_ros.graph.processes import EXIT_SECONDS, Process, plan


def node(process: Process) -> Node:
    return Node(
        package="feat_ros",
        executable=process.executable,
        arguments=process.arguments,
        additional_env=process.environment,
        output="screen",
        sigterm_timeout=str(EXIT_SECONDS),
        on_exit=lambda event, _: Shutdown() if process.ends_graph(event.returncode) else None,
    )


def nodes(context: LaunchContext) -> list[Node]:
    return [node(process) for process in plan(dict(context.launch_configurations), foreign=True)]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
