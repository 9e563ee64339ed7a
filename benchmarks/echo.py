"""The yardstick: a bare rclpy node that sends back each JointState."""

import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

rclpy.init()
node = rclpy.create_node("echo")
node.create_subscription(
    JointState, "/joint_states", node.create_publisher(JointState, "/echo", 10).publish, qos_profile_sensor_data
)
rclpy.spin(node)
