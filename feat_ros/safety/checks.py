"""What the monitor holds against a robot: dead sensors, hard limits, and reasons not to arm."""

import math

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Feed
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import Bound
from feat_ros.task.mdp import Bounds, Mdp
from feat_ros.task.robot import PITCH, ROLL

STILL_SECONDS = 1.0  # of identical readings that show no motion, while a policy drives
STUCK_SECONDS = 0.3  # of one joint's identical readings that show no motion, while the robot runs
MOVING = 0.3  # m/s or rad/s, in the reading itself
RUNNING = 1.0  # m/s by odometry, at which no reading can stand still


class Checks:
    def __init__(self, mdp: Mdp, safety: Safety) -> None:
        self.mdp, self.safety, self.period = mdp, safety, mdp.task.control_period
        robot, margin = mdp.robot, safety.joint_margin
        ranges = [
            Bound(signal=f"{joint}.position", min=span[0] - margin, max=span[1] + margin)
            for joint, span in zip(robot.joints, robot.ranges, strict=True)
            if span
        ]
        task = mdp.task
        self.hard_limits = Bounds((*task.hard_limits, *task.upright, *safety.hard_limits, *ranges), robot)
        self.budgets = mdp.limits if safety.cost_budget is None else np.full(len(mdp.limits), safety.cost_budget)
        self._least_timeout = max(safety.timeout_periods * self.period, safety.least_timeout)

    def timeout(self, interval: float) -> float:
        """Seconds of silence that are a fault. Sensors as slow as the policy get room to lose one sample."""
        return max(self._least_timeout, self.period + 1.5 * min(interval, self.period))

    def sensor_fault(self, feeds: list[Feed], now: float, driven_since: float) -> str | None:
        for feed in feeds:
            if feed.problem:
                return f"{feed.name}: {feed.problem}"
            if now - feed.heard > self.timeout(feed.interval):
                return f"{feed.name}: silent, or its stamps stand still"
        running = math.hypot(*feeds[-1].values[-3:]) > RUNNING
        for feed in feeds:
            changed = max(feed.changes)
            if self._stands_still(feed, changed, now):
                rates = feed.values[len(feed.values) // 2 :] if feed.name == "joints" else feed.values[-3:]
                if running or max(map(abs, rates)) > MOVING or feed.heard - max(changed, driven_since) > STILL_SECONDS:
                    return f"{feed.name}: frozen: new stamps carry the same values"
        return self._stuck_encoder(feeds[0], now, running)

    def _stands_still(self, feed: Feed, changed: float, now: float) -> bool:
        return now - changed > self.timeout(feed.interval) and feed.heard - changed > self.period

    def _stuck_encoder(self, feed: Feed, now: float, running: bool) -> str | None:
        if now - min(feed.changes) <= self._least_timeout:
            return None
        joints = self.mdp.robot.joints
        for position, joint in enumerate(joints):
            velocity = position + len(joints)
            changed = max(feed.changes[position], feed.changes[velocity])
            if self._stands_still(feed, changed, now) and (
                abs(feed.values[velocity]) > MOVING or (running and feed.heard - changed > STUCK_SECONDS)
            ):
                return f"joints: frozen: '{joint}' reads the same while the others change"
        return None

    def over_budget(self, spent: Array) -> str | None:
        for name, cost, budget in zip(self.mdp.task.constraints, spent, self.budgets, strict=True):
            if cost > budget:
                return f"the recent mean cost of '{name}' is {cost:.3f}, over its budget of {budget:g}"
        return None

    def pose_problem(self, state: Array) -> str | None:
        """Why a real robot should not be armed as it stands."""
        robot, safety = self.mdp.robot, self.safety
        if math.cos(state[ROLL]) * math.cos(state[PITCH]) < 0:
            return "the IMU says that the robot is upside down; check hardware.imu_mounting and the order x, y, z, w"
        if (tilt := max(abs(state[ROLL]), abs(state[PITCH]))) > safety.arm_tilt_tolerance:
            return f"the robot is tilted by {tilt:.2f} rad, over safety.arm_tilt_tolerance"
        away = np.abs(state[robot.positions] - robot.start)
        if away.max() > safety.arm_pose_tolerance:
            return (
                f"joint '{robot.joints[away.argmax()]}' is {away.max():.2f} rad from the start pose; "
                "move it, or check its units, sign and offset"
            )
        return self.hard_limits.complaint(state)
