"""What a run keeps beside its learner, and how a checkpoint stores it. Each part has one writer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings
from feat_ros.runtime.policy import Policy
from feat_ros.task.manifest import BlindStop
from feat_ros.task.scorecard import Scorecard


@dataclass(frozen=True)
class Beginning:
    """What the run started from. Written once, by `Run.new`."""

    source_identity: str | None = None
    source: Policy | None = None  # a format-1 checkpoint has only the identity
    guarded: tuple[Policy, ...] = ()  # those that a shield learns to take over from
    starts: Array | None = None  # a brake's start states, as rows of qpos and qvel
    blind_stop: BlindStop | None = None


@dataclass(frozen=True)
class RolloutState:
    """The simulated robots in mid-episode. Written by `Rollout`."""

    arrays: dict[str, Array]
    rng: dict[str, Any]


class Judgement(Settings):
    """How the run's policy fared after `iteration`. Written at the end of training."""

    iteration: int
    scorecard: Scorecard
    objections: tuple[str, ...] = ()  # why it may not replace its source
    source_scorecard: Scorecard | None = None  # under the same conditions


@dataclass
class RunState:
    beginning: Beginning
    rollout: RolloutState | None = None
    judgement: Judgement | None = None

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """Arrays and JSON notes for a checkpoint."""
        beginning = self.beginning
        arrays: dict[str, Array] = {}
        notes: dict[str, Any] = {"source": beginning.source_identity}
        if beginning.source:
            arrays["source_file"] = np.frombuffer(beginning.source.data, np.uint8)
        for index, policy in enumerate(beginning.guarded):
            arrays[f"guarded/{index}"] = np.frombuffer(policy.data, np.uint8)
        if beginning.starts is not None:
            arrays["starts"] = beginning.starts
        if beginning.blind_stop:
            notes["blind_stop"] = beginning.blind_stop.model_dump()
        if self.rollout:
            arrays |= prefixed("envs/", self.rollout.arrays)
            notes["env_rng"] = self.rollout.rng
        if self.judgement:
            notes["judgement"] = self.judgement.model_dump(mode="json")
        return arrays, notes

    @classmethod
    def unpack(cls, arrays: dict[str, Array], notes: dict[str, Any], origin: str) -> Self:
        """The inverse of `pack`."""
        source_file, guarded = arrays.get("source_file"), under("guarded/", arrays)
        beginning = Beginning(
            source_identity=notes.get("source"),
            source=None if source_file is None else Policy(source_file.tobytes(), f"the source of {origin}"),
            guarded=tuple(Policy(guarded[str(index)].tobytes(), origin) for index in range(len(guarded))),
            starts=arrays.get("starts"),
            blind_stop=BlindStop(**notes["blind_stop"]) if "blind_stop" in notes else None,
        )
        return cls(
            beginning,
            rollout=RolloutState(under("envs/", arrays), notes["env_rng"]) if "env_rng" in notes else None,
            judgement=Judgement(**notes["judgement"]) if "judgement" in notes else None,
        )


def prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
