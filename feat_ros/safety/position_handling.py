"""Joints driven by targets and gains: the robot stands up to begin, and ends each stop lying down, limp."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.safety.handling import Handling, SightedStop
from feat_ros.safety.schedule import Schedule
from feat_ros.task.actuation import Actuation

POSTURE_GAIN = 2.0  # times the policy's kp and kd, to hold a pose under the robot's weight
LIMP_DAMPING = 2.0  # times the policy's kd
TUCK_SECONDS, RISE_SECONDS, STEADY_SECONDS = 0.8, 1.5, 0.4
HALT_SECONDS = 1.0  # in which a brake policy brings the robot to a stand
BRACE_SECONDS, BRACE_CROUCH = 1.0, 0.45  # the same without one: a pose this share of the way to lying
LOWER_SECONDS, RELAX_SECONDS = 1.5, 0.5
RANGE_SLACK = 0.15  # rad; a limp joint may press into its stop


class PositionHandling(Handling):
    blind_spells = 0  # a policy could not take over from a robot that is half lying

    def of_command(self, command: Array, drive: Actuation, share: float = 1.0) -> Array:
        return np.concatenate((command, drive.kp, drive.kd))

    def limited(self, output: Array, state: Array | None) -> Array:
        """Where damping alone would pass the limit, kd gives way. Without a state, the drive's own limit is left."""
        if state is None:
            return output
        target, kp, kd = output.reshape(3, -1)
        speeds = np.abs(state[self.mdp.robot.velocities])
        kd = np.minimum(kd, self.limits / np.maximum(speeds, 1e-9))
        return np.concatenate((self.mdp.actuation.held(target, state, self.limits, kp, kd), kp, kd))

    def torque(self, output: Array, state: Array) -> Array:
        target, kp, kd = output.reshape(3, -1)
        return self.mdp.actuation.torque(target, state, kp, kd)

    def limp(self, output: Array) -> Array:
        return self.pose(self.joint_command(output), 0.0, LIMP_DAMPING)

    def settled(self, output: Array, state: Array) -> Array:
        return self.limp(output)

    def rise(self, state: Array) -> Schedule:
        angles, standing = state[self.mdp.robot.positions], self.pose(self.mdp.actuation.standing)
        if self._is_nearer_standing(angles):  # something holds it up, so it must not go limp first
            return _schedule(self.pose(angles), (TUCK_SECONDS, standing), (STEADY_SECONDS, standing))
        tucked = TUCK_SECONDS, self.pose(self._lying)
        return _schedule(self.limp(angles), tucked, (RISE_SECONDS, standing), (STEADY_SECONDS, standing))

    def joint_pose_problem(self, state: Array) -> str | None:
        robot, standing = self.mdp.robot, self.mdp.actuation.standing
        angles, slack = state[robot.positions], 2 * self.safety.arm_pose_tolerance  # limp legs splay
        between = angles.clip(np.minimum(standing, self._lying), np.maximum(standing, self._lying))
        for joint, angle, usual, span in zip(robot.joints, angles, between, robot.ranges, strict=True):
            in_range = not span or span[0] - RANGE_SLACK <= angle <= span[1] + RANGE_SLACK
            if abs(angle - usual) > slack or not in_range:
                return f"joint '{joint}' is at {angle:.2f} rad, far from both the lying and the standing pose"
        return None

    def sighted_stop(self, output: Array, moving: bool, now: float) -> SightedStop:
        return _LyingDown(self, output, moving, now)

    def blind_stop(self, output: Array, moving: bool) -> Schedule:
        lowering = (LOWER_SECONDS, self.pose(self._lying, 1.0)), (RELAX_SECONDS, self.limp(self._lying))
        if not moving:
            return _schedule(output, *lowering)
        standing = self.mdp.actuation.standing
        braced = self.pose(standing + BRACE_CROUCH * (self._lying - standing), 1.0)
        return _schedule(braced, (BRACE_SECONDS, braced), *lowering)

    def pose(self, targets: Array, stiffness: float = POSTURE_GAIN, damping: float = POSTURE_GAIN) -> Array:
        """The output that holds `targets` with these multiples of the policy's gains."""
        actuation = self.mdp.actuation
        return np.concatenate((targets, stiffness * actuation.kp, damping * actuation.kd))

    @property
    def _lying(self) -> Array:
        return np.asarray(self.mdp.actuation.lying)

    def _is_nearer_standing(self, angles: Array) -> bool:
        return bool(np.linalg.norm(angles - self.mdp.actuation.standing) < np.linalg.norm(angles - self._lying))


class _LyingDown:
    """A brake policy, or bracing, brings the robot to a stand. Lying down from there needs no feedback."""

    def __init__(self, handling: PositionHandling, output: Array, moving: bool, now: float) -> None:
        self.done, self.moving = False, moving
        self._handling, self._output, self._began = handling, output, now
        self._brake = handling.start_brake() if moving else None
        self._schedule = handling.blind_stop(output, moving)

    def output(self, sample: Sample, now: float) -> Array | None:
        handling, elapsed = self._handling, now - self._began
        if handling.mdp.upright.broken(sample.state):
            self.done = True
            return handling.limp(self._output)
        if self._brake and elapsed < HALT_SECONDS:
            if (targets := self._brake.command(sample)) is None:
                return None
            self._output = handling.of_command(targets, self._brake.actuation)
            return self._output
        if self._brake:
            self._brake, self._schedule = None, handling.blind_stop(self._output, moving=False).after(-elapsed)
        self.moving &= elapsed < BRACE_SECONDS
        self.done = elapsed >= self._schedule.seconds
        return self._schedule.at(elapsed)


def _schedule(first: Array, *stages: tuple[float, Array]) -> Schedule:
    """Each stage is the seconds that it takes, and the output that it ends on."""
    seconds, outputs = zip((0.0, first), *stages, strict=True)
    return Schedule(np.cumsum(seconds), np.array(outputs))
