"""The doctor's guided check: a person moves the robot as told, and the sensors must say the same."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.hardware import Wiring
from feat_ros.safety.doctor import Finding
from feat_ros.task.robot import HEIGHT, PITCH, PITCH_RATE, ROLL, VX, VZ, Robot
from feat_ros.task.signals import ODOMETRY

TURN, SLIDE, TILT, TRAVEL = 0.15, 0.03, 0.2, 0.3  # the least that counts as a move, in rad or m
STILL, STILL_SECONDS = 0.02, 0.5
SIDES = (("front", "back"), ("left", "right"), ("top", "underside"))  # of the axes x, y and z, each + and -


class Moment(NamedTuple):
    seconds: float
    state: Array
    other_velocity: Array  # vx, vy and vz, were odometry's velocity in the frame that is not configured


class GuidedCheck:
    """`moments` follows the robot for ever, and `tell` prompts the person."""

    def __init__(
        self, robot: Robot, wiring: Wiring, moments: Iterator[Moment], tell: Callable[[str], None], patience: float
    ) -> None:
        self._robot, self._wiring, self._moments, self._tell, self._patience = robot, wiring, moments, tell, patience
        self._unclaimed = np.ones(len(robot.joints), bool)  # a joint that has been found may swing back unheeded
        self._least = np.array([SLIDE if joint in robot.sliding else TURN for joint in robot.joints])

    def findings(self) -> Iterator[Finding]:
        for joint in range(len(self._robot.joints)):
            yield self._joint(joint)
        yield from self._tilt()
        if ODOMETRY in self._wiring.sensors:
            yield self._travel()

    def _joint(self, joint: int) -> Finding:
        robot, name = self._robot, self._robot.joints[joint]

        def shifts(first: Moment, last: Moment) -> Array:
            return np.asarray((last.state - first.state)[robot.positions] / self._least * self._unclaimed)

        path = self._follow(
            f"{_motion(robot, joint)}, and no other joint.", lambda p: abs(shifts(p[0], p[-1])).max() > 1
        )
        if not path:
            return Finding(name, "no joint moved", f"check its encoder, and hardware.joints.{name}.name")
        shift = shifts(path[0], path[-1])
        moved = int(np.abs(shift).argmax())
        self._unclaimed[moved] = False
        if moved != joint:
            reported = self._wiring.names[moved]
            fix = f"set hardware.joints.{name}.name to {reported}, and order the joints as the controller does"
            return Finding(name, f"swapped: the robot reported it as '{reported}'", fix)
        if shift[joint] < 0:
            fix = f"set hardware.joints.{name}.sign to {-self._wiring.signs[joint]:g}"
            return Finding(name, "inverted: it read the other way", fix)
        share = _integral(path, robot.velocities)[joint] / (shift[joint] * self._least[joint])
        return _rate_finding(name, "its velocity", share) or Finding(name, "the right joint, and the right way")

    def _tilt(self) -> Iterator[Finding]:
        def turn(path: list[Moment]) -> Array:
            return np.asarray((path[-1].state - path[0].state)[[ROLL, PITCH]])

        path = self._follow("Lift the robot's front by about 20°, and hold it.", lambda p: abs(turn(p)).max() > TILT)
        if not path:
            yield Finding("orientation", "it did not change", "check the IMU's filter")
            return
        roll, pitch = turn(path)
        if pitch > -abs(roll):
            seen = "a roll" if abs(roll) > abs(pitch) else "the front going down"
            yield Finding("orientation", f"it showed {seen}", "correct the yaw in hardware.imu_mounting")
            return
        yield Finding("orientation", "it showed the front going up")
        share = float(_integral(path, PITCH_RATE)) / pitch
        yield _rate_finding("gyro", "angular_velocity", share) or Finding("gyro", "it agrees with the orientation")

    def _travel(self) -> Finding:
        instruction = "With its front still up, move the whole robot half a metre forward, level with the floor."
        path = self._follow(instruction, lambda p: np.linalg.norm(_integral(p, slice(VX, VZ + 1))) > TRAVEL)
        if not path:
            return Finding("velocity", "odometry showed no travel", "publish its twist in m/s")
        rise = path[-1].state[HEIGHT] - path[0].state[HEIGHT]
        other_path = [moment._replace(state=moment.other_velocity) for moment in path]
        own, other = (
            abs(travel[2] - rise) + math.hypot(*travel[:2]) - travel[0]  # what was not forward, nor a true rise
            for travel in (_integral(path, slice(VX, VZ + 1)), _integral(other_path, slice(None)))
        )
        frame = self._wiring.hardware.odom_velocity_frame
        if own > max(2 * other, 0.1 * TRAVEL) and other < TRAVEL / 2:
            right = "world" if frame == "body" else "body"
            return Finding("velocity", f"it is in the {right} frame", f"set hardware.odom_velocity_frame to {right}")
        if own > TRAVEL / 2:
            return Finding("velocity", "it did not point forward", "publish odometry's twist with x forward and z up")
        return Finding("velocity", f"it is in the {frame} frame, as configured")

    def _follow(self, instruction: str, enough: Callable[[list[Moment]], object]) -> list[Moment] | None:
        """The robot's moments from the instruction until it has moved `enough`; None if it never does."""
        path = [self._await_stillness()]
        self._tell(instruction)
        for moment in self._moments:
            path.append(moment)
            if enough(path):
                return path
            if moment.seconds - path[0].seconds > self._patience:
                break
        return None

    def _await_stillness(self) -> Moment:
        columns = np.r_[ROLL, PITCH, self._robot.positions]
        first = since = moment = next(self._moments)
        while moment.seconds - since.seconds < STILL_SECONDS and moment.seconds - first.seconds < self._patience:
            moment = next(self._moments)
            if np.abs(moment.state - since.state)[columns].max() > STILL:
                since = moment
        return moment


def _motion(robot: Robot, joint: int) -> str:
    """A joint's positive direction, in words."""
    name = robot.joints[joint]
    if not robot.axes:
        return f"Move '{name}' in the model's positive direction"
    axis = robot.axes[joint]
    main = int(np.abs(axis).argmax())
    side = SIDES[main][int(axis[main] < 0)]
    if name in robot.sliding:
        return f"Slide '{name}' by 5 cm towards the robot's {side}"
    return f"Turn the limb beyond '{name}' by about 15°, anticlockwise as seen from the robot's {side}"


def _integral(path: list[Moment], columns: int | slice) -> Array:
    gaps = np.diff([moment.seconds for moment in path])
    rates = [moment.state[columns] for moment in path[1:]]
    return np.asarray(gaps @ rates)


def _rate_finding(subject: str, rate: str, share: float) -> Finding | None:
    """`share` is the motion that a rate adds up to, over the motion itself."""
    if 0.6 < share < 1.6:
        return None
    if 35 < share < 90:
        return Finding(subject, f"{rate} is in deg/s", "publish rad/s")
    return Finding(subject, f"{rate} adds up to {share:.2g} times the motion", "check its sign, axis and unit")
