"""What the monitor holds against a robot's state: hard limits, cost budgets, and poses not to arm in."""

import math

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest
from feat_ros.safety.handling import Handling
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import Bound, Task
from feat_ros.task.mdp import Bounds
from feat_ros.task.robot import PITCH, ROLL


class Limits:
    def __init__(self, handling: Handling) -> None:
        self._handling, self.mdp, self.safety = handling, handling.mdp, handling.safety
        mdp, safety = self.mdp, self.safety
        robot, margin = mdp.robot, safety.joint_margin
        ranges = [
            Bound(signal=f"{joint}.position", min=span[0] - margin, max=span[1] + margin)
            for joint, span in zip(robot.joints, robot.ranges, strict=True)
            if span
        ]
        task = mdp.task
        bounds = (*task.hard_limits, *task.upright, *safety.hard_limits, *ranges)
        self.hard = Bounds(bounds, mdp.signals)
        self.need_whole_states = bool(mdp.signals.columns_of(bound.signal for bound in bounds).max() >= robot.size)
        self.budgets = _budgets(task, safety)

    def over_budget(self, spent: Array) -> str | None:
        for name, cost, budget in zip(self.mdp.task.constraints, spent, self.budgets, strict=True):
            if cost > budget:
                return f"the recent mean cost of '{name}' is {cost:.3f}, over its budget of {budget:g}"
        return None

    def pose_problem(self, state: Array) -> str | None:
        """Why a real robot should not be armed as it stands."""
        safety = self.safety
        if math.cos(state[ROLL]) * math.cos(state[PITCH]) < 0:
            return "the IMU says that the robot is upside down; check hardware.imu_mounting and the order x, y, z, w"
        if (tilt := max(abs(state[ROLL]), abs(state[PITCH]))) > safety.arm_tilt_tolerance:
            return f"the robot is tilted by {tilt:.2f} rad, over safety.arm_tilt_tolerance"
        if problem := self._handling.joint_pose_problem(state):
            return f"{problem}; move it, or check its units, sign and offset"
        return self.hard.complaint(state)

    def stance_problem(self, state: Array) -> str | None:
        """Why a robot that has just stood up should not be handed to its policy."""
        robot, safety = self.mdp.robot, self.safety
        away = np.abs(state[robot.positions] - robot.start)
        if away.max() > safety.arm_pose_tolerance:
            return f"it did not stand up: joint '{robot.joints[away.argmax()]}' is {away.max():.2f} rad from its target"
        if (tilt := max(abs(state[ROLL]), abs(state[PITCH]))) > safety.arm_tilt_tolerance:
            return f"it did not stand up level: it is tilted by {tilt:.2f} rad"
        return None


def _budgets(task: Task, safety: Safety) -> list[float]:
    given = safety.cost_budget
    by_name = dict.fromkeys(task.constraints, given) if isinstance(given, float) else given or {}
    for name in by_name.keys() - task.constraints.keys():
        raise InputError(
            f"safety.cost_budget: the policy has no constraint '{name}'; {nearest(name, task.constraints)}"
        )
    return [by_name.get(name, constraint.limit) for name, constraint in task.constraints.items()]
