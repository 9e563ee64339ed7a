"""Where each value of a foreign network's input comes from.

The *sources* are the policy's raw observation, then the network's last output, then the phase's sine and cosine.
A *frame* is one step's terms, picked from the sources and scaled. The input is picked from frames, the newest first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.importing.layout_file import LAST_ACTION, PHASE, TURN_RATES, InputTerm, NetworkLayout
from feat_ros.task.actuation import per_joint
from feat_ros.task.mdp import Mdp

RATES = ("roll_rate", "pitch_rate", "yaw_rate")


class Frame(NamedTuple):
    """For each value: its column in the sources, and the steps that lead on from there, in order."""

    columns: Array
    offset: Array
    low: Array
    high: Array
    scale: Array
    scaled_low: Array
    scaled_high: Array


def signals_behind(term: InputTerm) -> tuple[str, ...]:
    """The task's signals that a term is made from."""
    made = {TURN_RATES: RATES, LAST_ACTION: (), PHASE: ("command",) if term.still_below else ()}
    return made.get(term.signal, (term.signal,))


class InputPlan:
    """`mdp` must observe the signals behind every term."""

    def __init__(self, layout: NetworkLayout, mdp: Mdp) -> None:
        self.layout, self.mdp = layout, mdp
        self.joints = layout.joint_order(mdp.robot.joints)
        self.default_pose = per_joint(layout.default_pose, self.joints, "default_pose")
        phase = layout.phase
        self.phase_step = mdp.task.control_period / phase.seconds if phase and phase.seconds else 0.0  # in turns
        terms = [self._term(term) for term in layout.observation]
        self.frame = Frame(*map(np.concatenate, zip(*terms, strict=True)))
        self.frame_size = len(self.frame.columns)
        self._widths = [len(term.columns) for term in terms]
        self.past_frames = max(max(term.history) for term in layout.observation)
        self.size = sum(width * len(term.history) for term, width in zip(layout.observation, self._widths, strict=True))

    def picks(self) -> Array:
        """The input's columns in the frames."""
        terms = self.layout.observation
        places = np.split(np.arange(self.frame_size), np.cumsum(self._widths)[:-1])
        blocks = [
            np.add.outer(self.frame_size * np.array(term.history), place)  # [ages, width]
            for term, place in zip(terms, places, strict=True)
        ]
        if self.layout.history_order == "step":
            return np.hstack(blocks).ravel()
        return np.concatenate([block.ravel() for block in blocks])

    def sum_text(self) -> str:
        """Such as `gravity 3 + joints.position 12×5 = 63`."""
        addends = [
            f"{term.signal} {width}" + (f"×{len(term.history)}" if len(term.history) > 1 else "")
            for term, width in zip(self.layout.observation, self._widths, strict=True)
        ]
        return f"{' + '.join(addends)} = {self.size}"

    def observed(self, signals: Sequence[str]) -> list[int]:
        """The columns of `signals` in the raw observation."""
        return [list(self.mdp.observed).index(column) for column in self.mdp.signals.columns_of(signals)]

    def _term(self, term: InputTerm) -> Frame:
        names, columns = self._values(term)
        key = f"observation: {term.signal}"
        if term.offset is None and term.signal == "joints.position":
            offset = self.default_pose
        else:
            offset = per_joint(term.offset or 0.0, names, f"{key}: offset")
        return Frame(
            np.array(columns),
            offset,
            *term.clip.edges(names, f"{key}: clip"),
            per_joint(term.scale, names, f"{key}: scale"),
            *term.scaled_clip.edges(names, f"{key}: scaled_clip"),
        )

    def _values(self, term: InputTerm) -> tuple[Sequence[str], Sequence[int]]:
        """The names of a term's values, and their columns in the sources."""
        last_output = len(self.mdp.observed)
        phase = last_output + len(self.joints)
        if term.signal == LAST_ACTION:
            return self.joints, range(last_output, phase)
        if term.signal == PHASE:
            return ("sine", "cosine"), (phase, phase + 1)
        group, _, quantity = term.signal.partition(".")
        if group == "joints":
            return self.joints, self.observed([f"{joint}.{quantity}" for joint in self.joints])
        columns = self.observed(signals_behind(term))
        return [self.mdp.observation_names[column] for column in columns], columns
