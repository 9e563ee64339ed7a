"""A transfer from an imported policy: our networks first learn to copy it, and it stays FEAT's anchor."""

from collections import deque
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.core.progress import counting
from feat_ros.evaluation.episodes import play
from feat_ros.learning.actor import Actor
from feat_ros.learning.batch import Batch
from feat_ros.learning.gaussian import Linearised
from feat_ros.learning.learner import Learner
from feat_ros.runtime.policy import Policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.players import Player
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.rollout import Rollout
from feat_ros.training.run_settings import RunSettings
from feat_ros.training.run_state import prefixed

SURVEY_ROBOTS, SURVEY_STEPS = 32, 250
HEADROOM, LEAST_SCALE = 1.3, 0.1  # on the widest usual target; rad
NORMALISING, GUIDED = 0.1, 0.4  # shares of the distillation, from its start
KEPT_BATCHES, MINIBATCH, RATE = 16, 256, 2e-3
PASSES = 4  # samples that the actor learns from, for each new one


class AnchoredRollout(Rollout):
    """Notes what `source` would do at every step. Its action has the share `guidance` in the one that is taken."""

    def __init__(self, envs: Envs, actor: Actor, rng: np.random.Generator, source: Policy) -> None:
        super().__init__(envs, actor, rng)
        self.guidance = 0.0
        self._source = Player(source, envs)
        self._source_actions: list[Array] = []

    def _arrays(self) -> dict[str, Array]:
        return super()._arrays() | prefixed("source/", self._source.arrays())

    def _choose(self, features: Tensor, noise: Array) -> Array:
        self._source_actions.append(theirs := self._source.act().clip(-1, 1).astype(np.float32))
        return np.asarray((1 - self.guidance) * super()._choose(features, noise) + self.guidance * (theirs + noise))

    def _step(self, action: Array) -> Array:
        self._source.recall(action)  # or its gait would run on in its own memory, whatever the robot did
        return super()._step(action)

    def _reset(self, over: Array) -> None:
        super()._reset(over)
        self._source.forget(over)

    def _extended(self, batch: Batch, after: Array) -> Batch:
        noted, self._source_actions = self._source_actions, []
        return replace(batch, source_action=np.stack(noted))


def scene_for_copy(source: Policy, scene: Scene, conditions: Disturbance) -> Scene:
    """The scene of a policy that copies `source`: it recalls its last action, and its scale just holds its targets."""
    task = scene.task.model_copy(update={"last_action": True})
    if task.drive:
        envs = Envs(scene, conditions, SURVEY_ROBOTS, np.random.default_rng(0))
        reaches = [
            np.abs(scene.mdp.actuation.scale * action[~envs.falls.down])
            for action, _ in islice(play(source, envs), SURVEY_STEPS)
        ]
        widest = np.quantile(upright, 0.99) if len(upright := np.concatenate(reaches)) else 0.0
        scale = round(max(LEAST_SCALE, HEADROOM * float(widest)), 2)
        task = task.model_copy(update={"drive": task.drive.model_copy(update={"scale": scale})})
    return Scene(task, scene.files)


def distil(learner: Learner, rollout: AnchoredRollout, settings: RunSettings) -> None:
    """DAgger (Ross et al., 2011): the actor takes the robot over by degrees, and learns the source's action everywhere.

    Meanwhile the critics and the filter learn as they do in training.
    """
    actor = learner.actor
    rounds = -(-settings.distillation // (settings.horizon * settings.envs))
    optimiser = torch.optim.Adam([actor.theta], RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, rounds, RATE / 20)
    examples: deque[tuple[Tensor, Tensor]] = deque(maxlen=KEPT_BATCHES)
    for done in counting(rounds, "Copying the imported policy"):
        rollout.guidance = max(0.0, 1 - done / (GUIDED * rounds))
        batch, _ = rollout.collect(settings.horizon, settings.smooth_cost)
        assert batch.source_action is not None
        if done <= NORMALISING * rounds:
            learner.normalise(batch)
            examples.clear()  # their features were on another scale
        batch.costs[batch.ended] += settings.fall_cost
        learner.warm_up(batch)
        examples.append(
            (actor.features(actor.rows(batch.seen), actor.rows(batch.memory)), actor.rows(batch.source_action))
        )
        features, wanted = map(torch.cat, zip(*examples, strict=True))
        steps = -(-PASSES * batch.reward.size // MINIBATCH)
        imitate(actor, optimiser, features, wanted, learner.rng.integers(len(features), size=(steps, MINIBATCH)))
        schedule.step()
    learner.begin_transfer()


def imitate(actor: Actor, optimiser: torch.optim.Optimizer, features: Tensor, wanted: Tensor, batches: Array) -> None:
    """One step towards the `wanted` mean actions for each row of sample indices in `batches`."""
    for rows in actor.tensor(batches):
        linear = Linearised(actor, actor.activations(features[rows]))
        actor.theta.grad = linear.divergence_gradient(wanted[rows], actor.log_std)[0]
        optimiser.step()
