"""A bag of a simulated robot whose own sensors are noisy, on the usual hardware topics. It needs no ROS."""

from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from feat_ros.runtime.control import Control, Noise
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.hardware import Hardware, Wiring
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.steering import Steering
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.sim.simulated_robot import SimulatedRobot
from feat_ros.task.disturbance import Disturbance

STORE = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1_800_000_000 * 10**9
LATENCY = 1_000_000  # nanoseconds from a sample to its command


def _make(kind: str, *fields: object) -> object:
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*fields)


def sensor_messages(sample: Sample, wiring: Wiring, policy: Policy) -> dict[str, object]:
    """By topic."""
    robot, topics = policy.manifest.robot, wiring.hardware.topics
    imu, odom = to_readings(sample.state, robot)
    header = _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(sample.stamp, 10**9)), sample.episode)
    turn, rates = _make("geometry_msgs/Quaternion", *imu[:4]), _make("geometry_msgs/Vector3", *imu[4:])
    angles = wiring.signs * sample.state[robot.positions] + wiring.offsets
    speeds, nine = wiring.signs * sample.state[robot.velocities], np.zeros(9)
    pose = _make("geometry_msgs/Pose", _make("geometry_msgs/Point", *odom[:3]), turn)
    twist = _make("geometry_msgs/Twist", _make("geometry_msgs/Vector3", *odom[7:]), rates)
    odometry = _make(
        "nav_msgs/Odometry",
        header,
        "base",
        _make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        _make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )
    return {
        topics.imu: _make("sensor_msgs/Imu", header, turn, nine, rates, nine, rates, nine),
        **({topics.odom: odometry} if "odometry" in wiring.sensors else {}),
        topics.joint_states: _make("sensor_msgs/JointState", header, wiring.names, angles, speeds, np.zeros(0)),
    }


def record(
    folder: Path,
    policy: Policy,
    truth: Disturbance,
    seconds: float,
    seed: int,
    hardware: Hardware | None = None,
    scene: Scene | None = None,
) -> SimulatedRobot:
    """As `ros2 bag record` would store it. `scene` is the policy's own unless it is given.

    The robot that is returned knows its last episode's true body.
    """
    mdp, wiring = policy.mdp, Wiring(hardware or Hardware(), policy.mdp)
    robot = SimulatedRobot(scene or scene_of(policy), truth, seed, lockstep=False, stamp=EPOCH)
    control, noise = Control(policy), Noise(mdp, truth, seed)
    steering = Steering(mdp.command_ranges, tour=mdp.task.commands.any)
    gains = (mdp.actuation.kp, mdp.actuation.kd) * mdp.actuation.is_position
    with Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connections: dict[str, object] = {}

        def write(topic: str, message: object, received: int) -> None:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=STORE)
            bag.write(connections[topic], received, STORE.serialize_cdr(message, kind))

        for _ in range(round(seconds / robot.seconds)):
            sample = noise.apply(robot.sample())
            for topic, message in sensor_messages(sample, wiring, policy).items():
                write(topic, message, sample.stamp)
            if decision := control.answer(sample, steering.command(sample.stamp, 0)):
                robot.command(output := np.concatenate((decision.command, *gains)))
                parts = wiring.to_robot(output).reshape(len(wiring.command_topics), -1)
                for topic, part in zip(wiring.command_topics, parts, strict=True):
                    layout = _make("std_msgs/MultiArrayLayout", [], 0)
                    write(topic, _make("std_msgs/Float64MultiArray", layout, part), sample.stamp + LATENCY)
            robot.advance()
    return robot
