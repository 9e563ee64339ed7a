"""The main job. The arguments and the list of nodes live in feat_ros.graph."""

import sys
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from feat_ros.graph.arguments import ARGUMENTS, from_ros
from feat_ros.graph.membership import claim_namespace
from feat_ros.graph.processes import EXIT_SECONDS, Process, plan
from feat_ros.graph.ros_parameters import ours


def node(process: Process) -> Node:
    return Node(
        package="feat_ros",
        executable=process.executable,
        namespace=process.namespace or None,
        arguments=process.arguments,
        additional_env=process.environment,
        output="screen",
        sigterm_timeout=str(EXIT_SECONDS),
        on_exit=lambda event, _: Shutdown() if process.ends_graph(event.returncode) else None,
    )


def own_arguments(configurations: dict[str, Any]) -> dict[str, Any]:
    """A parent launch file has arguments of its own, so a near miss is a typo only on our own command line."""
    included = all(Path(word).name != Path(__file__).name for word in sys.argv)
    names = ARGUMENTS if included else ours(configurations, ARGUMENTS)
    return {name: configurations[name] for name in names if configurations[name] != ""}


def nodes(context: LaunchContext) -> list[Node]:
    configurations = context.launch_configurations
    pushed, arguments = configurations.get("ros_namespace", ""), own_arguments(configurations)
    parameters = from_ros(configurations.get("global_params", []), f"{pushed}/{arguments.get('namespace', '')}")
    processes = plan(parameters | arguments)
    claim_namespace(pushed, processes[0].namespace)
    return [node(process) for process in processes]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
