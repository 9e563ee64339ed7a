"""The steps that a shield learns from: other policies drive, and the recovery policy takes over from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.batch import Batch, Guarding
from feat_ros.learning.shield_learner import ShieldLearner
from feat_ros.runtime.policy import Policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.players import Player
from feat_ros.task.mdp import Bounds, Mdp
from feat_ros.training.rollout import Rollout
from feat_ros.training.run_state import prefixed

POSTURE = ("height", "roll", "pitch", "tilt", "gravity", "body_contact")
LEAST_EDGE = 0.02  # the risk at which it takes over is drawn anew each time, up to 1, evenly in its logarithm
CHANCE_TAKEOVER = 0.03  # in each period, whatever the risk
SPELLS = (3, 20)  # periods that it then drives at least
WANDER, WANDER_MEMORY = 3.0, (0.0, 0.9, 0.995)  # deviations of exploration; the share of each that the next step keeps


def guarded_limits(mdp: Mdp) -> Bounds:
    """Falls, hard limits, and the constraints on the base's posture. A recovery could not spare joints or speed."""
    task = mdp.task
    on_posture = [each for each in task.constraints.values() if each.signal.partition(".")[0] in POSTURE]
    return Bounds((*task.upright, *task.hard_limits, *on_posture), mdp.signals)


class ShieldRollout(Rollout):
    """The robots take turns at the `guarded` policies, whose actions wander, so that each stands for many."""

    def __init__(self, envs: Envs, learner: ShieldLearner, rng: np.random.Generator, guarded: Sequence[Policy]) -> None:
        super().__init__(envs, learner.actor, rng)
        count, joints = len(envs.age), learner.actor.actions
        self._learner, self._limits = learner, guarded_limits(envs.mdp)
        turns = range(min(count, len(guarded)))
        self._players = [Player(guarded[turn], envs, slice(turn, None, len(turns))) for turn in turns]
        self._spell = np.zeros(count, int)  # periods that the recovery has yet to drive
        self._edge, self._boldness, self._persistence = np.zeros((3, count))
        self._wander = np.zeros((count, joints))
        self._theirs, self._kp, self._kd = np.zeros((3, count, joints))  # the guarded policies' actions and gains
        for player in self._players:
            self._kp[player.ids], self._kd[player.ids] = player.policy.mdp.actuation.kp, player.policy.mdp.actuation.kd
        self._noted: list[tuple[Array, Array]] = []
        self._draw_habits(np.ones(count, bool))

    def _arrays(self) -> dict[str, Array]:
        habits = {"edge": self._edge, "boldness": self._boldness, "persistence": self._persistence}
        found = super()._arrays() | habits | {"spell": self._spell, "wander": self._wander}
        for index, player in enumerate(self._players):
            found |= prefixed(f"guarded{index}/", player.arrays())
        return found

    def _choose(self, features: Tensor, noise: Array) -> Array:
        mean = self.actor.activations(features)[-1]
        recovery, proposed = mean.clamp(-1, 1), self._proposals()
        risk = self._learner.risk(features, self.actor.tensor(proposed), recovery).numpy(force=True)
        takes_over = (self._spell == 0) & ((risk > self._edge) | (self.rng.random(len(risk)) < CHANCE_TAKEOVER))
        takes_over[0] |= not self._noted  # so that even the smallest batch has a step of the recovery's
        self._spell[takes_over] = self.rng.integers(*SPELLS, takes_over.sum())
        self._noted.append((self._spell > 0, recovery.numpy(force=True)))
        return np.where(self._spell[:, None] > 0, noise + mean.numpy(force=True), proposed)

    def _proposals(self) -> Array:
        """The guarded policies' actions, as those of the recovery's drive that ask for the same torques."""
        ours, state = self.envs.mdp.actuation, self.envs.sensed_state()
        kept = self._persistence[:, None]
        self._wander[:] = kept * self._wander + np.sqrt(1 - kept**2) * self.rng.standard_normal(self._wander.shape)
        self._theirs[:] = self._boldness[:, None] * self.actor.log_std.exp().numpy(force=True) * self._wander
        proposed = np.empty(self._theirs.shape, np.float32)
        for player in self._players:
            self._theirs[player.ids] += player.act()
            command = ours.command(self._theirs[player.ids])
            proposed[player.ids] = ours.matching(command, state[player.ids], player.policy.mdp.actuation)
        return proposed.clip(-1, 1)

    def _step(self, action: Array) -> Array:
        ours, recovering = self.envs.mdp.actuation, self._spell[:, None] > 0
        kp, kd = np.where(recovering, ours.kp, self._kp), np.where(recovering, ours.kd, self._kd)
        state = self.envs.step(np.where(recovering, action, self._theirs), kp, kd)
        self._draw_habits(self._spell == 1)
        self._spell[:] = np.maximum(self._spell - 1, 0)
        return state

    def _reset(self, over: Array) -> None:
        super()._reset(over)
        self._spell[over] = 0
        for player in self._players:
            player.forget(over)

    def _draw_habits(self, marked: Array) -> None:
        count = int(marked.sum())
        self._edge[marked] = LEAST_EDGE ** self.rng.random(count)
        self._boldness[marked] = WANDER * self.rng.random(count) ** 2
        self._persistence[marked] = self.rng.choice(WANDER_MEMORY, count)

    def _extended(self, batch: Batch, after: Array) -> Batch:
        recovered, recovery = map(np.stack, zip(*self._noted, strict=True))
        self._noted = []
        return replace(batch, guarding=Guarding(recovered, recovery, self._limits.broken(after) | batch.ended))
