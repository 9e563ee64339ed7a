"""Keeps Fast DDS off shared memory, so that a tool which joins the graph cannot stall the control path.

When several processes open a newcomer's shared-memory port at once, Fast DDS's health check sleeps for a
third of a second while it holds the lock that every publisher needs. One `ros2 topic echo` is then enough
to stop the robot.
"""

import os
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from feat_ros.core.files import share

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Jazzy's, and Kilted's
USERS_VARIABLES = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
USERS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working folder


def configure_transport() -> None:
    """Call before `rclpy.init`. Another middleware, or a configuration of the user's own, is left as it is."""
    configured = any(map(os.environ.get, USERS_VARIABLES)) or any(Path(name).exists() for name in USERS_FILES)
    if configured or "fastrtps" not in get_rmw_implementation_identifier():
        return
    if os.environ.get(RANGE) != "LOCALHOST":
        os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4"
        return
    # Under LOCALHOST, ROS adds shared memory to any profile. Ours keeps to this host by itself.
    profile = str(share() / "config" / "loopback_dds.xml")
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, profile))
    os.environ[RANGE] = "SYSTEM_DEFAULT"
    os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "NONE"  # should the profile not load, nothing leaves the process
