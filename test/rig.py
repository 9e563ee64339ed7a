"""A HalfCheetah that behaves as a ros2_control robot does. It shares no code with feat_ros.

It repeats its last torque for ever, publishes best-effort at its own jittered rates, and shuffles its
joints among two extra ones. JSON on /rig/set changes its settings; /rig/truth reports on it.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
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
    "split": False,  # the joints come in two messages
    "heading": 0.0,  # of the IMU; odometry's is 0
    "clock_offset": 0.0,
    "clock_rate": None,  # a number makes it a simulator that publishes /clock
    "drive": "active",  # or "inactive", or "absent"
    "hand": None,  # a person holds it, and moves these coordinates by these amounts
    **json.loads(sys.argv[1]),
}

mujoco.set_mju_user_warning(lambda _: None)
model = mujoco.MjModel.from_xml_path(str(Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml"))
model.opt.timestep = STEP
data, rng = mujoco.MjData(model), np.random.default_rng(0)
mujoco.mj_step(model, data, 1500)
resting = data.qpos.copy()
signs = np.array([-1.0 if joint in settings["flipped"] else 1.0 for joint in JOINTS])


def on_torque(message):
    if settings["drive"] != "active":
        return
    torque = dict(zip(settings["order"], message.data, strict=True))
    data.ctrl[:] = signs * [torque[joint] for joint in JOINTS] / model.actuator_gear[:, 0]


def joint_state(qpos, qvel, fault):
    names = [settings["prefix"] + joint for joint in JOINTS] + ["tail", "neck"]
    position, velocity = np.r_[signs * qpos[3:], 1, 2], np.r_[signs * qvel[3:], 3, 4]
    position *= 57.3 if fault == "degrees" else 1
    position[0] += 0.9 * (fault == "far")
    velocity[2] = np.nan if fault == "nan_velocity" else velocity[2]
    order = [i for i in rng.permutation(8) if not (fault == "missing_joint" and i == 4)]
    return [
        JointState(
            name=[names[i] for i in part],
            position=position[part].tolist(),
            velocity=[] if fault == "empty_velocity" else velocity[part].tolist(),
            effort=[np.nan] * len(part) if rng.random() < 0.5 else [],
        )
        for part in ([[i for i in order if i % 2 == odd] for odd in (0, 1)] if settings["split"] else [order])
    ]


def imu(qpos, qvel, fault):
    message, half = Imu(), np.array([0.05 if fault == "stuck_orientation" else qpos[2], settings["heading"]]) / 2
    (cos, north_cos), (sin, north_sin), q = np.cos(half), np.sin(half), message.orientation
    q.x, q.y, q.z, q.w = -sin * north_sin, sin * north_cos, cos * north_sin, cos * north_cos
    if fault in ("wxyz", "no_orientation"):
        q.x, q.y, q.z, q.w = (1.0, 0.0, 0.0, 0.0) if fault == "wxyz" else (0.0, 0.0, 0.0, 1.0)
    message.orientation_covariance[0] = -1 if fault == "no_orientation" else 0
    message.angular_velocity.y = qvel[2]
    return [message]


def odometry(qpos, qvel, fault):
    message, cos, sin = Odometry(), np.cos(qpos[2]), np.sin(qpos[2])
    message.pose.pose.position.x, message.pose.pose.position.z = qpos[0], qpos[1] + 0.7
    message.twist.twist.linear.x, message.twist.twist.linear.z = (
        cos * qvel[0] - sin * qvel[1],
        sin * qvel[0] + cos * qvel[1],
    )
    message.pose.pose.orientation.y, message.pose.pose.orientation.w = np.sin(qpos[2] / 2), np.cos(qpos[2] / 2)
    return [message]


def step():
    if settings["hand"] is None:
        mujoco.mj_step(model, data)
        return
    goal = resting + [settings["hand"].get(str(index), 0) for index in range(9)]
    data.qvel[:] = np.clip((goal - data.qpos) / STEP, -1.5, 1.5)
    data.qpos += STEP * data.qvel


with suppress(PermissionError):  # as controller_manager does
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
rclpy.init()
node = rclpy.create_node("rig")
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
clocks = settings["clock_rate"] and node.create_publisher(Clock, "/clock", 10)
due, clock, told, drive = [0.0] * 3, time.monotonic(), 0.0, None
while rclpy.ok():
    if drive is None and settings["drive"] != "absent":
        drive = node.create_subscription(Float64MultiArray, "/effort_controller/commands", on_torque, 10)
    pace = STEP / (settings["clock_rate"] or 1)
    rclpy.spin_once(node, timeout_sec=max(0.0, clock + pace - time.monotonic()))
    now, fault = time.monotonic(), settings["fault"]
    if now < clock + pace:
        continue
    clock = max(clock, now - 0.02)
    while clock + pace <= now:
        clock += pace
        if settings["clock_rate"] != 0:
            step()
    robot_time = data.time if clocks else now
    stamp = Time(seconds=data.time if clocks else time.time() + settings["clock_offset"]).to_msg()
    if clocks and robot_time >= due[0]:
        clocks.publish(Clock(clock=stamp))
    if fault != "frozen":
        qpos, qvel = data.qpos + rng.normal(0, 1e-5, 9), data.qvel + rng.normal(0, 1e-4, 9)
    for index, (make, publisher) in enumerate(sensors):
        if robot_time >= due[index]:
            period = 1 / settings["rates"][index]
            due[index] = max(due[index] + period * rng.uniform(0.9, 1.1), robot_time - period)
            if fault == "lose_one" and index == 0:
                settings["fault"] = ""
            elif fault != "silent" and not (fault == "silent_imu" and index == 1):
                for message in make(qpos, qvel, fault):
                    message.header.stamp = stamp
                    publisher.publish(message)
    if now - told > 0.05:
        told = now
        report = {
            "speed": data.qvel[0],
            "pitch": data.qpos[2],
            "effort": float(np.abs(data.ctrl).max()),
            "settings": settings,
        }
        truth.publish(String(data=json.dumps(report)))
