"""The ROS 2 nodes: each converts a message, calls one plain object and publishes."""
