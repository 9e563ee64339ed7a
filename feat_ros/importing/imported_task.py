"""The task as a foreign network can do it: with its drive, its period and the signals that it needs."""

import math
from collections.abc import Sequence
from typing import Any

from feat_ros.core.config import validate
from feat_ros.core.errors import InputError, nearest
from feat_ros.importing.input_plan import signals_behind
from feat_ros.importing.layout_file import LAST_ACTION, PHASE, TURN_RATES, NetworkLayout
from feat_ros.task.actuation import per_joint
from feat_ros.task.definition import COMMANDS, Task
from feat_ros.task.mdp import Mdp
from feat_ros.task.signals import Signals

# Radians from the standing pose to an action of 1. Foreign targets lie far outside a joint's range when they ask for
# much torque, and this holds even the customary output limit of 100 at a scale of 0.25.
TARGET_REACH = 32.0
# A task's `aim` suits its own gait, and would let the costs of another grow.
OWN_GAIT_KEYS: dict[str, Any] = {"gait": True, "symmetric": True, "pretraining": {"imitation"}, "transfer": {"aim"}}
GAIT_SIGNALS = ("feet.lift_error", "clock")
ACTION_SIGNALS = ("last_action", "action_rate")
LISTS_OF_SIGNALS = ("reported", "estimated", "privileged")


def imported_task(mdp: Mdp, layout: NetworkLayout) -> tuple[Task, list[str]]:
    """The changed task, and a sentence on each change that its user may not expect."""
    task, notes = mdp.task, list[str]()
    if task.is_brake:
        raise InputError("a brake is trained, and not imported; choose the task that the network performs")
    needed = _needed_signals(mdp, layout)
    added = [name for name in needed if name not in mdp.observation_names]
    changes = {
        "observation": (*task.observation, *added),
        "commands": _commands(task, layout, needed, notes),
        **_period(task, layout, notes),
        **_drive(mdp, layout),
        **_fair_demands(mdp, layout, notes),
    }
    kept = task.model_dump(exclude=OWN_GAIT_KEYS)
    return validate(Task, kept | changes, f"task {task.name}, without what only its own policies can do"), notes


def _needed_signals(mdp: Mdp, layout: NetworkLayout) -> list[str]:
    """The name of each single value that the network's terms are made from."""
    every = Signals(mdp.task.model_copy(update={"reported": ("gravity",)}), mdp.robot)  # naming one brings them all
    measured = {name for each in every.all if each.noise is not None for name in (each.name, each.group) if name}
    wanted = [name for term in layout.observation for name in signals_behind(term)]
    for name in wanted:
        if name not in measured:
            terms = {*measured, TURN_RATES, LAST_ACTION, PHASE}
            groups = {term for term in terms if not term.startswith(mdp.robot.joints)}
            raise InputError(f"observation: no sensor reports the term '{name}'; {nearest(name, groups)}")
    return list(dict.fromkeys(every.names[column] for column in every.columns_of(wanted)))


def _commands(task: Task, layout: NetworkLayout, needed: Sequence[str], notes: list[str]) -> dict[str, Any]:
    """The robot takes only commands that the network reads and was trained on."""
    commands = task.commands.model_dump()
    for name, asked in zip(COMMANDS, task.commands.ranges, strict=True):
        trained = getattr(layout.commands, name) or (-math.inf, math.inf)
        low, high = max(asked[0], trained[0]), min(asked[1], trained[1])
        if f"command.{name}" not in needed:
            low = high = 0.0
        elif low > high or not trained[0] <= 0 <= trained[1]:
            raise InputError(
                f"commands: it was trained on {name} in {list(trained)}, which must hold 0, the command while "
                f"nobody steers, and meet the task's {list(asked)}"
            )
        if (low, high) != asked:
            notes.append(f"The command {name} is held to [{low:g}, {high:g}], as the network knows no other.")
        commands[name] = low, high
    return commands


def _period(task: Task, layout: NetworkLayout, notes: list[str]) -> dict[str, Any]:
    """An episode lasts as many seconds as before."""
    if layout.control_period is None:
        notes.append(f"No control period is given, so it runs at the task's {task.control_period:g} s; see --period.")
        return {}
    period = round(layout.control_period, 9)
    return {"control_period": period, "episode_steps": max(1, round(task.episode_steps * task.control_period / period))}


def _drive(mdp: Mdp, layout: NetworkLayout) -> dict[str, Any]:
    if layout.drive is None:
        return {}
    if mdp.task.drive is None:
        raise InputError(f"the network gives joint angles, but the task {mdp.task.name} has no `drive` to follow them")
    order = layout.joint_order(mdp.robot.joints)
    drive = mdp.task.drive.model_dump() | {"scale": TARGET_REACH}
    for gain in ("kp", "kd"):
        values = per_joint(getattr(layout.drive, gain), order, f"drive.{gain}")
        drive[gain] = [float(values[order.index(joint)]) for joint in mdp.robot.joints]
    return {"drive": drive}


def _fair_demands(mdp: Mdp, layout: NetworkLayout, notes: list[str]) -> dict[str, Any]:
    """Leaves out what is measured against the task's own gait clock, or in the units of the task's own actions."""
    task = mdp.task
    groups = (*GAIT_SIGNALS, *ACTION_SIGNALS) if layout.drive else GAIT_SIGNALS
    columns = {column for column, signal in enumerate(mdp.signals.all) if signal.group in groups}
    unfair = {name for name in task.named_signals if columns.intersection(mdp.signals.columns(name))}
    if layout.drive:
        unfair.add("action")
    for bound in (*task.upright, *task.hard_limits):
        if bound.signal in unfair:
            raise InputError(f"the task stops the robot on '{bound.signal}', which has other units for this network")
    constraints = {name: each for name, each in task.constraints.items() if each.signal not in unfair}
    for name in task.constraints:
        if name not in constraints:
            notes.append(f"The constraint `{name}` is left out: it is about the task's own gait clock or action scale.")
    return {
        "constraints": constraints,
        "reward": [term for term in task.reward if term.signal not in unfair],
        **{key: [name for name in getattr(task, key) if name not in unfair] for key in LISTS_OF_SIGNALS},
    }
