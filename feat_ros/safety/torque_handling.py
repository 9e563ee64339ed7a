"""Joints driven by torque: a brake policy stops the robot, or a crouch when the sensors are lost."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.safety.handling import Handling, SightedStop
from feat_ros.safety.schedule import Schedule
from feat_ros.task.actuation import Actuation
from feat_ros.task.signals import IMU, JOINTS, ODOMETRY

REST_SECONDS = 0.25  # still for this long is at rest
SLOW, SLOW_SECONDS = 4, 0.1  # under this multiple of the speeds of rest for this long, damping finishes the stop
RELEASE_SECONDS = 0.4  # over which the brake then lets go, since the joints' springs would snap back
WAKING = 10  # over this multiple, the brake takes over again
BRAKE_SECONDS = 4.0  # then damping takes over, at rest or not
FADE_SECONDS = 1.0  # of the last torque, with neither sensors nor a brake policy


class TorqueHandling(Handling):
    blind_spells = 1

    def of_command(self, command: Array, drive: Actuation, share: float = 1.0) -> Array:
        return share * self.limited(command, None)

    def limited(self, output: Array, state: Array | None) -> Array:
        return np.asarray(output.clip(-self.limits, self.limits))

    def torque(self, output: Array, state: Array) -> Array:
        return output

    def limp(self, output: Array) -> Array:
        return np.zeros_like(self.limits)

    def settled(self, output: Array, state: Array) -> Array:
        robot = self.mdp.robot
        return -np.array(robot.damping) * state[robot.velocities].clip(-1e6, 1e6)

    def rise(self, state: Array) -> None:
        return None

    def joint_pose_problem(self, state: Array) -> str | None:
        robot = self.mdp.robot
        away = np.abs(state[robot.positions] - robot.start)
        if away.max() <= self.safety.arm_pose_tolerance:
            return None
        return f"joint '{robot.joints[away.argmax()]}' is {away.max():.2f} rad from the start pose"

    def sighted_stop(self, output: Array, moving: bool, now: float) -> SightedStop:
        return _Braking(self, now)

    def blind_stop(self, output: Array, moving: bool) -> Schedule:
        if self.brake and (plan := self.brake.manifest.blind_stop):
            torques = self.mdp.actuation.command(np.array(plan.actions))
            return Schedule(np.array(plan.times), self.limited(torques, None))
        return Schedule(np.array((0, FADE_SECONDS)), np.stack((output, self.limp(output))))


class _Braking:
    """The brake policy drives until the robot is slow, then fades out, and damping finishes."""

    moving = True

    def __init__(self, handling: TorqueHandling, now: float) -> None:
        self.done = False
        self._handling = handling
        self._began = self._last_moving = self._last_fast = now
        self._brake = handling.start_brake()
        self._visible = handling.mdp.visible_constraints((JOINTS, IMU, ODOMETRY))
        self._brake_torque = np.zeros(len(handling.limits))

    def output(self, sample: Sample, now: float) -> Array | None:
        handling, state = self._handling, sample.state
        self._note_speed(state, now)
        released = (now - self._last_fast - SLOW_SECONDS) / RELEASE_SECONDS if self._brake else 1.0
        resting = released >= 1 and now - self._last_moving >= REST_SECONDS
        self.done = resting or now - self._began >= BRAKE_SECONDS or bool(handling.mdp.upright.broken(state))
        damping = handling.settled(self._brake_torque, state)
        if self.done or self._brake is None:
            return damping
        if released >= 0:
            return damping + max(0.0, 1 - released) * self._brake_torque
        if (torque := self._brake.command(sample)) is None:
            return None
        self._brake_torque = handling.limited(torque, None)
        return self._brake_torque

    def _note_speed(self, state: Array, now: float) -> None:
        handling = self._handling
        if not handling.at_rest(state):
            self._last_moving = now
        releasing = now - self._last_fast >= SLOW_SECONDS
        is_slow = handling.at_rest(state, WAKING if releasing else SLOW)
        mdp = handling.mdp
        if not is_slow or mdp.costs(mdp.signals.complete(state))[self._visible].any():  # such as on its nose
            self._last_fast = now
