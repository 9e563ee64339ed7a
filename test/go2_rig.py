"""A Go2 behind three forward controllers, as ros2_control runs one. It shares no code with feat_ros.

It starts lying, at any heading. Its drive runs the PD loop on the last targets and gains for ever, and it
publishes joints and an IMU at 500 Hz, and no odometry. JSON on /rig/set changes its settings; /rig/truth reports.
"""

import json
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, String

JOINTS = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
settings = {"model": str(Path(__file__).parents[1] / "config/robots/go2.xml"), "heading": 0.0, "fault": "", "hz": 500}
settings |= json.loads(sys.argv[1])
STEP = 1 / settings["hz"]

spec = mujoco.MjSpec.from_file(settings["model"])
spec.option.timestep = STEP
model = spec.compile()
data, rng = mujoco.MjData(model), np.random.default_rng(0)
angles, speeds = (np.array([getattr(model.joint(name), key)[0] for name in JOINTS]) for key in ("qposadr", "dofadr"))
drive = {"position": np.tile([0, 1.3, -2.6], 4), "kp": np.zeros(12), "kd": np.ones(12)}
data.qpos[2:7] = 0.15, np.cos(settings["heading"] / 2), 0, 0, np.sin(settings["heading"] / 2)
data.qpos[angles] = drive["position"]


def step():
    data.ctrl[:] = drive["kp"] * (drive["position"] - data.qpos[angles]) - drive["kd"] * data.qvel[speeds]
    mujoco.mj_step(model, data)


def on_command(name, message):
    drive[name] = np.array(message.data)


def report():
    velocity = np.zeros(3)
    mujoco.mju_rotVecQuat(velocity, data.qvel[:3], data.qpos[3:7] * (1, -1, -1, -1))
    found = {"height": data.qpos[2], "up": data.xmat[1][8], "motion": [*velocity[:2], data.qvel[5]]}
    return found | {"kp": drive["kp"].max(), "kd": drive["kd"].min(), "settings": settings}


for _ in range(round(2 / STEP)):
    step()
with suppress(PermissionError):  # as controller_manager does
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
rclpy.init()
node = rclpy.create_node("rig")
for name in drive:
    node.create_subscription(Float64MultiArray, f"/{name}_controller/commands", partial(on_command, name), 1)
node.create_subscription(String, "/rig/set", lambda message: settings.update(json.loads(message.data)), 10)
truth = node.create_publisher(String, "/rig/truth", 10)
joints, imu = JointState(name=JOINTS), Imu()
outputs = [
    (message, node.create_publisher(type(message), topic, qos_profile_sensor_data))
    for message, topic in ((imu, "/imu_sensor_broadcaster/imu"), (joints, "/joint_states"))
]
executor = rclpy.get_global_executor()
executor.add_node(node)
clock, told = time.monotonic(), 0.0
while rclpy.ok():
    executor.spin_once(timeout_sec=max(0.0, clock + STEP - time.monotonic()))
    now = time.monotonic()
    if now < clock + STEP:
        continue
    clock = max(clock, now - 0.02)
    while clock + STEP <= now:
        clock += STEP
        step()
    joints.position = (data.qpos[angles] + rng.normal(0, 2e-4, 12)).tolist()
    joints.velocity = (data.qvel[speeds] + rng.normal(0, 0.02, 12)).tolist()
    q, w = imu.orientation, imu.angular_velocity
    q.w, q.x, q.y, q.z = (data.qpos[3:7] + rng.normal(0, 1e-4, 4)).tolist()
    w.x, w.y, w.z = (data.qvel[3:6] + rng.normal(0, 0.005, 3)).tolist()
    stamp = node.get_clock().now().to_msg()
    for message, publisher in outputs if settings["fault"] != "silent" else ():
        message.header.stamp = stamp
        publisher.publish(message)
    if now - told > 0.05:
        told = now
        truth.publish(String(data=json.dumps(report())))
