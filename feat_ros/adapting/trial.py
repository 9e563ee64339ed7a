"""A policy's time on the robot, as evidence for the acceptance rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat_ros.evaluation.acceptance import Standard
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.task.definition import Task

BLOCK = 128  # periods that count as one sample, since violations come in bursts


def standard_on_robot(task: Task) -> Standard:
    """The task's limits, with the chances in an episode turned into chances in a block."""
    usual = Standard.of(task)
    falls, stops = (1 - (1 - chance) ** (BLOCK / task.episode_steps) for chance in (usual.falls, usual.stops))
    return replace(usual, falls=falls, stops=stops, remedy="the fitted simulator may differ from the robot")


def driven(records: Sequence[PeriodRecord]) -> int:
    return sum(record.driver in (Driver.POLICY, Driver.SHIELD) for record in records)


def to_outcomes(records: Sequence[PeriodRecord], task: Task) -> Outcomes:
    """A row for each block of periods that the policy or its shield drove. A stop counts against the last one."""
    drivers = np.array([record.driver for record in records])
    drove = np.isin(drivers, (Driver.POLICY, Driver.SHIELD))
    periods = max(1, int(drove.sum()))
    blocks = max(1, periods // BLOCK)
    block_of = (np.cumsum(drove) - 1).clip(min=0) * blocks // periods
    rows = []
    for block in range(blocks):
        own = [records[index] for index in np.flatnonzero((block_of == block) & (drivers != Driver.NONE)).tolist()]
        rows.append(_row(own, task))
    return Outcomes(*map(np.array, zip(*rows, strict=True)))


def _row(records: list[PeriodRecord], task: Task) -> tuple[object, ...]:
    steps, shielded = max(1, driven(records)), sum(record.driver is Driver.SHIELD for record in records)
    costs = np.array([record.costs for record in records]).reshape(len(records), len(task.constraints))
    shares = np.minimum(costs.sum(0) / steps, 1)
    reward = sum(record.reward for record in records if record.driver is not Driver.FAULT_STOP)
    fell = any(record.fallen for record in records)
    stopped = fell or any(record.driver is Driver.FAULT_STOP for record in records)
    return reward / steps * task.episode_steps, steps, costs.any(1).sum(), shares, fell, stopped, shielded
