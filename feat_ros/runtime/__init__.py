"""From sensor readings to a policy's commands, without ROS."""
