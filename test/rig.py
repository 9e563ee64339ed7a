"""A HalfCheetah that behaves as a ros2_control robot does. It shares no code with feat_ros.

It repeats its last torque for ever, publishes best-effort at its own jittered rates, and shuffles its
joints among two extra ones. JSON on /rig/set changes its settings; /rig/truth reports on it.
"""

import json
import sys
import time
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, String

JOINTS = ["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"]
STEP = 0.002
settings = {
    "rates": [250, 125, 100],
    "fault": "",
    "flipped": [],
    "order": JOINTS,
    "prefix": "",
    **json.loads(sys.argv[1]),
}

mujoco.set_mju_user_warning(lambda _: None)
model = mujoco.MjModel.from_xml_path(str(Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml"))
model.opt.timestep = STEP
data, rng = mujoco.MjData(model), np.random.default_rng(0)
mujoco.mj_step(model, data, 1500)
signs = np.array([-1.0 if joint in settings["flipped"] else 1.0 for joint in JOINTS])


def on_torque(message):
    torque = dict(zip(settings["order"], message.data, strict=True))
    data.ctrl[:] = signs * [torque[joint] for joint in JOINTS] / model.actuator_gear[:, 0]


def joint_state(qpos, qvel, fault):
    names = [settings["prefix"] + joint for joint in JOINTS] + ["tail", "neck"]
    position, velocity = np.r_[signs * qpos[3:], 1, 2], np.r_[signs * qvel[3:], 3, 4]
    position *= 57.3 if fault == "degrees" else 1
    position[0] += 0.9 * (fault == "far")
    velocity[2] = np.nan if fault == "nan_velocity" else velocity[2]
    order = [i for i in rng.permutation(8) if not (fault == "missing_joint" and i == 4)]
    return JointState(
        name=[names[i] for i in order],
        position=position[order].tolist(),
        velocity=[] if fault == "empty_velocity" else velocity[order].tolist(),
        effort=[np.nan] * len(order) if rng.random() < 0.5 else [],
    )


def imu(qpos, qvel, fault):
    message = Imu()
    q = message.orientation
    q.x, q.y, q.z, q.w = (
        (1.0, 0.0, 0.0, 0.0) if fault == "wxyz" else (0.0, np.sin(qpos[2] / 2), 0.0, np.cos(qpos[2] / 2))
    )
    message.angular_velocity.y = qvel[2]
    return message


def odometry(qpos, qvel, fault):
    message, cos, sin = Odometry(), np.cos(qpos[2]), np.sin(qpos[2])
    message.pose.pose.position.x, message.pose.pose.position.z = qpos[0], qpos[1] + 0.7
    message.twist.twist.linear.x, message.twist.twist.linear.z = (
        cos * qvel[0] - sin * qvel[1],
        sin * qvel[0] + cos * qvel[1],
    )
    return message


rclpy.init()
node = rclpy.create_node("rig")
node.create_subscription(Float64MultiArray, "/effort_controller/commands", on_torque, 10)
node.create_subscription(String, "/rig/set", lambda message: settings.update(json.loads(message.data)), 10)
truth = node.create_publisher(String, "/rig/truth", 10)
sensors = [
    (make, node.create_publisher(kind, topic, qos_profile_sensor_data))
    for make, kind, topic in (
        (joint_state, JointState, "/joint_states"),
        (imu, Imu, "/imu_sensor_broadcaster/imu"),
        (odometry, Odometry, "/odom"),
    )
]
due, clock, told = [0.0] * 3, time.monotonic(), 0.0
while rclpy.ok():
    rclpy.spin_once(node, timeout_sec=max(0.0, clock + STEP - time.monotonic()))
    now, fault = time.monotonic(), settings["fault"]
    if now < clock + STEP:
        continue
    clock = max(clock, now - 0.02)
    while clock + STEP <= now:
        mujoco.mj_step(model, data)
        clock += STEP
    if fault != "frozen":
        qpos, qvel = data.qpos + rng.normal(0, 1e-5, 9), data.qvel + rng.normal(0, 1e-4, 9)
    for index, (make, publisher) in enumerate(sensors):
        if now >= due[index]:
            period = 1 / settings["rates"][index]
            due[index] = max(due[index] + period * rng.uniform(0.9, 1.1), now - period)
            if fault == "lose_one" and index == 0:
                settings["fault"] = ""
            elif fault != "silent" and not (fault == "silent_imu" and index == 1):
                message = make(qpos, qvel, fault)
                message.header.stamp = node.get_clock().now().to_msg()
                publisher.publish(message)
    if now - told > 0.05:
        told = now
        report = {
            "speed": data.qvel[0],
            "pitch": data.qpos[2],
            "effort": float(np.abs(data.ctrl).max()),
            "fault": fault,
        }
        truth.publish(String(data=json.dumps(report)))
