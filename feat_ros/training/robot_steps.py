"""Joining the controller's choices with the monitor's outcomes, by stamp, into steps to learn from."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from feat_ros.core.robot import SPEED, Array
from feat_ros.core.rules import Rules
from feat_ros.learning.actor import Actor
from feat_ros.learning.learner import Batch
from feat_ros.runtime.readings import SECOND
from feat_ros.runtime.steps import Choice, Fate, Outcome
from feat_ros.training.rollout import score

LAG = 3  # outcomes held back, so that the choices they refer to have arrived
MAX_CHOICES = 10_000


@dataclass
class Step:
    choice: Choice
    before: Array
    after: Array
    next_seen: Array
    end: int  # the stamp of `after`
    stopped: bool = False  # the monitor intervened after it
    aftermath: list[Array] = field(default_factory=list)  # the states of that stop, whose cost is this step's


class Joiner:
    """Keeps a step only if the policy's own sample drove the robot for one whole period of one episode."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.driving = False
        self.dropped = 0
        self._choices: dict[int, Choice] = {}
        self._outcomes: deque[Outcome] = deque()
        self._previous: Outcome | None = None
        self._to_blame: Step | None = None

    def add_choice(self, choice: Choice) -> None:
        self._choices[choice.stamp] = choice
        if len(self._choices) > MAX_CHOICES:
            del self._choices[next(iter(self._choices))]

    def add_outcome(self, outcome: Outcome) -> Step | None:
        """The step that this completes, if any."""
        self._outcomes.append(outcome)
        if len(self._outcomes) <= LAG:
            return None
        start, end = self._previous, self._outcomes.popleft()
        self._previous = end
        self.driving = all(o.fate is Fate.APPLIED for o in (end, *self._outcomes))
        if start is None or start.episode != end.episode or end.fate is Fate.RELIEVED:
            self._to_blame = None
            return None
        step = self._step(start, end) if start.fate is Fate.APPLIED else None
        if end.fate is Fate.APPLIED:
            self._to_blame = step or (self._to_blame if start.fate is Fate.APPLIED else None)
        elif blamed := (step or self._to_blame):
            self._to_blame, blamed.stopped = blamed, True
            blamed.aftermath += [] if step else [end.state]
        return step

    def _step(self, start: Outcome, end: Outcome) -> Step | None:
        choice, seconds = self._choices.pop(start.stamp, None), (end.stamp - start.stamp) / SECOND
        periods = seconds / self.rules.task.control_period
        shortest = 0.5 if end.fate is Fate.APPLIED else 0.0  # a stop cuts its period short
        if choice is None or math.isnan(choice.density) or not shortest < periods < 1.5:
            self.dropped += 1
            return None
        after = end.state.copy()
        after[SPEED] = self.rules.robot.forward_speed(start.state, after, seconds)
        following = self._choices.get(end.stamp)
        return Step(choice, start.state, after, following.seen if following else self.rules.observe(after), end.stamp)


def step_costs(steps: list[Step], rules: Rules) -> Array:
    """Each step's 0/1 cost, plus that of the stop which it caused."""
    costs: Array = rules.costs(np.array([step.after for step in steps])).max(-1)
    for index, step in enumerate(steps):
        if step.aftermath:
            costs[index] += rules.costs(np.array(step.aftermath)).max(-1).sum()
    return costs


def to_batch(steps: list[Step], rules: Rules, actor: Actor, smooth: bool) -> Batch:
    """The steps as a batch of one env."""

    def column(rows: list[Any], kind: type = np.float32) -> Array:
        return np.array(rows, kind)[:, None]

    seen, memory = column([s.choice.seen for s in steps]), column([s.choice.memory for s in steps])
    before, after = column([s.before for s in steps], float), column([s.after for s in steps], float)
    action, stopped = column([s.choice.action for s in steps]), column([s.stopped for s in steps], bool)
    reward, costs, _, _ = score(rules, before, after, action, smooth, end_on_fall=False)
    for index, step in enumerate(steps):
        if step.aftermath:
            costs[index] += (rules.smooth_costs if smooth else rules.costs)(np.array(step.aftermath)).sum(0)
    follows = [later.choice.stamp == step.end for step, later in zip(steps, steps[1:], strict=False)]
    cut = ~column([*follows, False], bool) | stopped
    return Batch(
        seen=seen,
        truth=rules.observe(before).astype(np.float32),
        memory=memory,
        features=actor.features(torch.from_numpy(seen[:, 0]), torch.from_numpy(memory[:, 0])).numpy()[:, None],
        action=action,
        reward=reward,
        costs=costs,
        cut=cut,
        ended=stopped,
        last_seen=column([s.next_seen for s in steps])[cut],
        last_truth=rules.observe(after[cut]).astype(np.float32),
        density=column([s.choice.density for s in steps]),
    )
