"""Joining the controller's reports with the monitor's, by stamp, into steps to learn from."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from feat_ros.core.arrays import Array
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.learning.actor import Actor
from feat_ros.learning.batch import Batch
from feat_ros.runtime.stamps import SECOND
from feat_ros.runtime.steps import Driver, MonitorStep, PolicyStep
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import SPEED
from feat_ros.training.rollout import score

LAG = 3  # of the monitor's reports are held back, so that the controller's for the same stamps have arrived
MAX_POLICY_STEPS = 10_000
BLOCK = 128  # steps that count as one sample of evidence, since violations come in bursts


@dataclass
class Step:
    policy_step: PolicyStep
    before: Array
    after: Array
    next_seen: Array
    end: int  # the stamp of `after`
    stopped: bool = False  # the monitor intervened after it
    aftermath: list[Array] = field(default_factory=list)  # the states of that stop, whose cost is this step's


class Joiner:
    """Keeps a step only if the policy's own sample drove the robot for one whole period of one episode."""

    def __init__(self, mdp: Mdp) -> None:
        self.mdp = mdp
        self.driving = False
        self.dropped = 0
        self._policy_steps: dict[int, PolicyStep] = {}
        self._monitor_steps: deque[MonitorStep] = deque()
        self._previous: MonitorStep | None = None
        self._to_blame: Step | None = None

    def add_policy_step(self, policy_step: PolicyStep) -> None:
        self._policy_steps[policy_step.stamp] = policy_step
        if len(self._policy_steps) > MAX_POLICY_STEPS:
            del self._policy_steps[next(iter(self._policy_steps))]

    def add_monitor_step(self, monitor_step: MonitorStep) -> Step | None:
        """The step that this completes, if any."""
        self._monitor_steps.append(monitor_step)
        if len(self._monitor_steps) <= LAG:
            return None
        start, end = self._previous, self._monitor_steps.popleft()
        self._previous = end
        self.driving = all(o.driver is Driver.POLICY for o in (end, *self._monitor_steps))
        if start is None or start.episode != end.episode or end.driver is Driver.REQUESTED_STOP:
            self._to_blame = None
            return None
        step = self._step(start, end) if start.driver is Driver.POLICY else None
        if end.driver is Driver.POLICY:
            self._to_blame = step or (self._to_blame if start.driver is Driver.POLICY else None)
        elif blamed := (step or self._to_blame):
            self._to_blame, blamed.stopped = blamed, True
            blamed.aftermath += [] if step else [end.state]
        return step

    def _step(self, start: MonitorStep, end: MonitorStep) -> Step | None:
        policy_step, seconds = self._policy_steps.pop(start.stamp, None), (end.stamp - start.stamp) / SECOND
        periods = seconds / self.mdp.task.control_period
        shortest = 0.5 if end.driver is Driver.POLICY else 0.0  # a stop cuts its period short
        if policy_step is None or math.isnan(policy_step.density) or not shortest < periods < 1.5:
            self.dropped += 1
            return None
        after = end.state.copy()
        after[SPEED] = self.mdp.robot.forward_speed(start.state, after, seconds)
        following = self._policy_steps.get(end.stamp)
        return Step(
            policy_step, start.state, after, following.seen if following else self.mdp.observe(after), end.stamp
        )


def step_costs(steps: list[Step], mdp: Mdp) -> Array:
    """Each step's 0/1 cost, plus that of the stop which it caused."""
    costs: Array = mdp.costs(np.array([step.after for step in steps])).max(-1)
    for index, step in enumerate(steps):
        if step.aftermath:
            costs[index] += mdp.costs(np.array(step.aftermath)).max(-1).sum()
    return costs


def to_outcomes(steps: list[Step], mdp: Mdp) -> Outcomes:
    """A row for each block of steps, with the states of the stops that they caused."""
    rows = []
    for indices in np.array_split(np.arange(len(steps)), max(1, len(steps) // BLOCK)):
        block = [steps[index] for index in indices]
        after, action = np.array([s.after for s in block]), np.array([s.policy_step.action for s in block])
        states = np.vstack((after, *(state for step in block for state in step.aftermath)))
        costs = mdp.costs(states)
        episode_return = mdp.reward(after, action.clip(-1, 1)).mean() * mdp.task.episode_steps
        shares = np.minimum(costs.sum(0) / len(block), 1)
        fell, stopped = mdp.upright.broken(states).any(), any(step.stopped for step in block)
        rows.append((episode_return, len(block), costs.max(1).sum(), shares, fell, stopped))
    return Outcomes(*map(np.array, zip(*rows, strict=True)))


def to_batch(steps: list[Step], mdp: Mdp, actor: Actor, smooth: bool) -> Batch:
    """The steps as a batch of one env."""

    def column(rows: list[Any], kind: type = np.float32) -> Array:
        return np.array(rows, kind)[:, None]

    seen, memory = column([s.policy_step.seen for s in steps]), column([s.policy_step.memory for s in steps])
    before, after = column([s.before for s in steps], float), column([s.after for s in steps], float)
    action, stopped = column([s.policy_step.action for s in steps]), column([s.stopped for s in steps], bool)
    reward, costs = score(mdp, after, action, smooth)
    for index, step in enumerate(steps):
        if step.aftermath:
            costs[index] += (mdp.smooth_costs if smooth else mdp.costs)(np.array(step.aftermath)).sum(0)
    follows = [later.policy_step.stamp == step.end for step, later in zip(steps, steps[1:], strict=False)]
    cut = ~column([*follows, False], bool) | stopped
    return Batch(
        seen=seen,
        truth=mdp.truth(before).astype(np.float32),
        memory=memory,
        features=actor.features(torch.from_numpy(seen[:, 0]), torch.from_numpy(memory[:, 0])).numpy()[:, None],
        action=action,
        reward=reward,
        costs=costs,
        cut=cut,
        ended=stopped,
        last_seen=column([s.next_seen for s in steps])[cut],
        last_truth=mdp.truth(after[cut]).astype(np.float32),
        density=column([s.policy_step.density for s in steps]),
    )
