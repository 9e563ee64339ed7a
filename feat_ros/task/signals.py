"""Every signal that a task can name: its kind, the sensors behind it, and its place in a state.

A state begins with the robot's own values (see `robot`). If the task names any other signal, the rest follow.
"""

from collections.abc import Iterable, Sequence
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest
from feat_ros.task.definition import COMMANDS, Task
from feat_ros.task.robot import BASE, PITCH, ROLL, SPEED, VX, VZ, YAW, YAW_RATE, Robot

JOINTS, IMU, ODOMETRY, SIMULATOR = "joints", "imu", "odometry", "simulator"
FOOT_QUANTITIES = ("contact", "height", "slip", "air_time", "stance_time")
KNOWN_DISTURBANCES = ("sigma", "delay", "mass", "friction", "strength", "payload", "joint_friction", "roughness")


class Kind(Enum):
    SENSED = "sensed"
    DERIVED = "derived"
    COMMANDED = "commanded"
    SIMULATED = "known only to the simulator"


class Signal(NamedTuple):
    name: str
    kind: Kind
    sources: tuple[str, ...] = ()  # of JOINTS, IMU, ODOMETRY and SIMULATOR
    noise: str | None = None  # the disturbance that adds noise to it, if a policy can observe it
    group: str = ""


class Signals:
    """The layout of one task's states."""

    def __init__(self, task: Task, robot: Robot) -> None:
        self.robot = robot
        own, further = _own_signals(robot), _further_signals(task, robot)
        own_names = {name for signal in own for name in (signal.name, signal.group)}
        self.extended = task.commands.any or not own_names.issuperset(task.named_signals)
        self.all = own + further * self.extended
        self.names = [signal.name for signal in self.all]
        self.size = len(self.all)
        self._columns = {name: [column] for column, name in enumerate(self.names)}
        for column, signal in enumerate(self.all):
            if signal.group:
                self._columns.setdefault(signal.group, []).append(column)

    def columns(self, signal: str) -> list[int]:
        """Where a signal, or each signal of a group, lies in a state. A name with `*` in it is a group too."""
        if "*" in signal and (matches := [c for c, name in enumerate(self.names) if fnmatchcase(name, signal)]):
            return matches
        if signal not in self._columns:
            raise InputError(f"unknown signal '{signal}'; {nearest(signal, self._columns)}")
        return self._columns[signal]

    def columns_of(self, signals: Iterable[str]) -> Array:
        return np.array([column for signal in signals for column in self.columns(signal)], int)

    def span(self, signal: str) -> slice:
        """`columns` as a slice, for a signal or a named group."""
        columns = self.columns(signal)
        return slice(columns[0], columns[-1] + 1)

    def sources(self, signals: Iterable[str]) -> set[str]:
        """What it takes to know all of `signals`."""
        return {source for column in self.columns_of(signals) for source in self.all[column].sources}

    def complete(
        self,
        state: Array,
        command: Array | float = 0.0,
        action: Array | float = 0.0,
        previous_action: Array | float = 0.0,
        torque: Array | float = 0.0,
    ) -> Array:
        """A whole state, from the robot's own values at the front of `state`. The simulator's signals are zero.

        `command` is vx, vy and yaw rate. `action` led to this state, and `torque` is what the motors now apply.
        """
        robot = self.robot
        if not self.extended:
            return state
        whole = np.zeros((*state.shape[:-1], self.size))
        whole[..., : robot.size] = state[..., : robot.size]
        power = np.abs(torque * state[..., robot.velocities])
        for name, value in (
            ("command", command),
            ("last_action", action),
            ("action_rate", np.subtract(action, previous_action)),
            ("joints.torque", torque),
            ("joints.power", power),
            ("power", power.sum(-1, keepdims=True)),
        ):
            whole[..., self.span(name)] = value
        self._derive_motion(whole)
        return whole

    def _derive_motion(self, state: Array) -> None:
        values = np.moveaxis(state, -1, 0)  # a view, signal by signal
        roll, pitch = values[ROLL], values[PITCH]
        gravity = np.sin(pitch), -np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch)
        to_body = rotation.inverse(rotation.quaternion(roll, pitch, values[YAW]))
        velocity = rotation.rotate(to_body, tuple(values[VX : VZ + 1]))
        wanted_vx, wanted_vy, wanted_yaw_rate = values[self.span("command")]
        forward = velocity[0] if self.robot.base == "free" else values[SPEED]
        values[self.span("gravity")] = gravity
        values[self.span("tilt")] = np.arccos(-gravity[2])
        values[self.span("body_velocity")] = velocity
        values[self.span("speed_error")] = np.hypot(forward - wanted_vx, velocity[1] - wanted_vy)
        values[self.span("turn_error")] = np.abs(values[YAW_RATE] - wanted_yaw_rate)

    def with_readings(self, state: Array, columns: Array, readings: Array) -> Array:
        """One state whose sensed values give `readings` in `columns`, as nearly as real sensors could.

        Gravity gets through as roll and pitch, which keep its x and y; its z follows from its unit length.
        Body velocity gets through as the world velocity.
        """
        changed = state.copy()
        changed[columns] = readings
        groups = {self.all[column].group for column in columns}
        if "gravity" in groups:
            x, y, _ = changed[self.span("gravity")].clip(-1, 1)
            up = np.copysign(np.sqrt(max(0.0, 1 - x * x - y * y)), -state[self.span("gravity")][2])
            if self.robot.base == "free":
                changed[ROLL], changed[PITCH] = np.arctan2(-y, up), np.arcsin(x)
            else:
                changed[PITCH] = np.arctan2(x, up)
        if "body_velocity" in groups:
            to_world = rotation.quaternion(*changed[ROLL : YAW + 1])
            changed[VX : VZ + 1] = rotation.rotate(to_world, tuple(changed[self.span("body_velocity")]))
        return changed


def _own_signals(robot: Robot) -> list[Signal]:
    def base(name: str) -> Signal:
        if name == "speed":
            return Signal(name, Kind.DERIVED, (ODOMETRY,))
        if name in ("roll", "pitch", "yaw"):
            return Signal(name, Kind.SENSED, (IMU,), "orientation_noise")
        if name.endswith("_rate"):
            return Signal(name, Kind.SENSED, (IMU,), "gyro_noise")
        return Signal(name, Kind.SENSED, (ODOMETRY,), "odometry_noise")

    return [
        *map(base, BASE),
        *_each(robot.joints, "position", "joints.position", Kind.SENSED, (JOINTS,), "joint_position_noise"),
        *_each(robot.joints, "velocity", "joints.velocity", Kind.SENSED, (JOINTS,), "joint_velocity_noise"),
    ]


def _further_signals(task: Task, robot: Robot) -> list[Signal]:
    derived, moving = Kind.DERIVED, (IMU, ODOMETRY)
    simulated = Kind.SIMULATED, (SIMULATOR,)
    signals = [
        *(Signal(f"gravity.{axis}", derived, (IMU,), "orientation_noise", "gravity") for axis in "xyz"),
        *(Signal(f"body_velocity.{axis}", derived, moving, "odometry_noise", "body_velocity") for axis in "xyz"),
        *(Signal(f"command.{name}", Kind.COMMANDED, noise="", group="command") for name in COMMANDS),
        Signal("tilt", derived, (IMU,)),
        Signal("speed_error", derived, moving),
        Signal("turn_error", derived, (IMU,)),
        Signal("power", derived, (JOINTS,)),
        *_each(robot.joints, "torque", "joints.torque", derived, (JOINTS,)),
        *_each(robot.joints, "power", "joints.power", derived, (JOINTS,)),
        *_each(robot.joints, "last_action", "last_action", Kind.COMMANDED, ()),
        *_each(robot.joints, "action_rate", "action_rate", Kind.COMMANDED, ()),
        Signal("body_contact", *simulated),
    ]
    for quantity in FOOT_QUANTITIES:
        signals += _each(task.feet, quantity, f"feet.{quantity}", *simulated)
    if task.gait:
        signals += _each(task.feet, "lift_error", "feet.lift_error", *simulated)
        signals += [Signal(f"clock.{index}", *simulated, group="clock") for index in range(task.gait.CLOCK_SIZE)]
    return signals + [Signal(f"disturbance.{name}", *simulated, group="disturbance") for name in KNOWN_DISTURBANCES]


def _each(
    parts: Sequence[str], quantity: str, group: str, kind: Kind, sources: tuple[str, ...], noise: str | None = None
) -> list[Signal]:
    return [Signal(f"{part}.{quantity}", kind, sources, noise, group) for part in parts]
