"""What the monitor holds against a robot's state: hard limits, cost budgets, and poses not to arm in."""

import math

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import Bound
from feat_ros.task.mdp import Bounds, Mdp
from feat_ros.task.robot import PITCH, ROLL


class Limits:
    def __init__(self, mdp: Mdp, safety: Safety) -> None:
        self.mdp, self.safety = mdp, safety
        robot, margin = mdp.robot, safety.joint_margin
        ranges = [
            Bound(signal=f"{joint}.position", min=span[0] - margin, max=span[1] + margin)
            for joint, span in zip(robot.joints, robot.ranges, strict=True)
            if span
        ]
        task = mdp.task
        self.hard = Bounds((*task.hard_limits, *task.upright, *safety.hard_limits, *ranges), robot)
        self.budgets = mdp.limits if safety.cost_budget is None else np.full(len(mdp.limits), safety.cost_budget)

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
        return self.hard.complaint(state)
