"""The steps that one update learns from."""

from dataclasses import dataclass

import numpy as np

from feat_ros.core.arrays import Array


@dataclass(frozen=True)
class Guarding:
    """What a shield's batch holds besides, for each step."""

    recovered: Array  # whether the recovery policy drove, or else a guarded one
    recovery: Array  # the recovery policy's mean action, whoever drove
    harm: Array  # whether the step broke a limit that the shield guards


@dataclass
class Batch:
    """Steps as `[steps, envs, ...]` float32 arrays."""

    seen: Array  # the observation that the policy was given
    truth: Array  # the same before noise, then the estimated and the privileged signals
    memory: Array
    features: Array
    action: Array  # as sampled, before clipping
    reward: Array
    costs: Array  # [..., constraints]: the 0/1 costs, or their smooth bounds
    cut: Array  # the next row does not follow from this one; true throughout the last row
    ended: Array  # no more reward will come
    last_seen: Array  # [cuts, ...]: the observation after each cut step, in the order of np.nonzero(cut)
    last_truth: Array
    source_action: Array | None = None  # of an imported source, whose network is not the actor's
    guarding: Guarding | None = None

    def only(self, kept: Array) -> "Batch":
        """The steps that `kept` marks, as those of one env."""

        def column(array: Array) -> Array:
            return np.asarray(array.swapaxes(0, 1)[kept.T][:, None])

        def after_cuts(during: Array, last: Array) -> Array:
            following = np.roll(during, -1, axis=0)
            following[self.cut] = last
            return np.asarray(column(following)[cut])

        cut = column(self.cut | ~np.roll(kept, -1, axis=0))
        return Batch(
            seen=column(self.seen),
            truth=column(self.truth),
            memory=column(self.memory),
            features=column(self.features),
            action=column(self.action),
            reward=column(self.reward),
            costs=column(self.costs),
            cut=cut,
            ended=column(self.ended),
            last_seen=after_cuts(self.seen, self.last_seen),
            last_truth=after_cuts(self.truth, self.last_truth),
        )
