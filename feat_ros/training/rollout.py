"""Collecting a batch from the simulated robots."""

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.core.errors import RunError
from feat_ros.learning.actor import Actor
from feat_ros.learning.batch import Batch
from feat_ros.sim.envs import Envs
from feat_ros.task.disturbance import Mixture
from feat_ros.task.mdp import Mdp
from feat_ros.training.run_state import RolloutState


class Rollout:
    """Episodes that run on from batch to batch, staggered so that they do not all end together."""

    def __init__(self, envs: Envs, actor: Actor, rng: np.random.Generator) -> None:
        self.envs, self.actor, self.rng = envs, actor, rng
        count = len(envs.age)
        self.memory = np.zeros((count, actor.memory_size), np.float32)
        envs.age[:] = np.arange(count) * envs.mdp.task.episode_steps // count

    def state(self) -> RolloutState:
        return RolloutState(self._arrays(), dict(self.rng.bit_generator.state))

    def restore(self, state: RolloutState) -> None:
        live = self._arrays()
        for name, array in state.arrays.items():
            live[name][:] = array
        self.envs.physics.apply_factors(np.arange(len(self.memory)))
        self.rng.bit_generator.state = state.rng

    def _arrays(self) -> dict[str, Array]:
        return self.envs.arrays() | {"memory": self.memory}

    def collect(self, steps: int, smooth: bool) -> tuple[Batch, dict[str, float]]:
        """`steps` steps of every env, and their figures."""
        envs, actor, mdp = self.envs, self.actor, self.envs.mdp
        shape = (steps, len(envs.age))
        action = self.rng.standard_normal((*shape, actor.actions), np.float32) * actor.log_std.exp().numpy(force=True)
        seen, next_seen = np.empty((2, *shape, len(mdp.observed)), np.float32)
        before, after = np.empty((2, *shape, mdp.signals.size))
        memory = np.empty((*shape, actor.memory_size), np.float32)
        over, interrupted, was_down, down = np.empty((4, *shape), bool)
        features = []
        with torch.inference_mode():
            for step in range(steps):
                seen[step], before[step], memory[step] = envs.seen, envs.state, self.memory
                past = actor.tensor(self.memory)
                features.append(actor.features(actor.tensor(envs.seen), past))
                action[step] = self._choose(features[-1], noise=action[step])
                applied = action[step].clip(-1, 1)
                if actor.memory_size:
                    self.memory[:] = actor.remember(features[-1], past, actor.tensor(applied)).numpy(force=True)
                was_down[step] = envs.falls.down
                after[step] = self._step(applied)
                next_seen[step], down[step], over[step] = envs.seen, envs.falls.down, envs.over()
                interrupted[step] = envs.interrupted()
                if over[step].any():
                    self._reset(over[step])
        cut = over | interrupted  # no action earned a push or a new command, so advantages do not reach across one
        cut[-1] = True
        reward, costs = score(mdp, after, action, smooth)
        batch = Batch(
            seen=seen,
            truth=mdp.truth(before).astype(np.float32, order="C"),
            memory=memory,
            features=torch.stack(features).numpy(force=True),
            action=action,
            reward=reward,
            costs=costs,
            cut=cut,
            ended=down & envs.end_on_fall,
            last_seen=next_seen[cut],
            last_truth=mdp.truth(after[cut]).astype(np.float32),
        )
        return self._extended(batch, after), self._figures(batch, after, fell=down & ~was_down)

    def _choose(self, features: Tensor, noise: Array) -> Array:
        """The action of each robot, before clipping."""
        return np.asarray(noise + self.actor.activations(features)[-1].numpy(force=True))

    def _step(self, action: Array) -> Array:
        return self.envs.step(action)

    def _reset(self, over: Array) -> None:
        self.envs.reset(np.flatnonzero(over))
        self.memory[over] = 0

    def _extended(self, batch: Batch, after: Array) -> Batch:
        """The batch, with whatever else this kind of rollout has noted."""
        return batch

    def _figures(self, batch: Batch, after: Array, fell: Array) -> dict[str, float]:
        """The figures of the robots under the run's own conditions. Those that rehearse a source's have one more.

        `return` is the mean reward times the episode length that the rate of falls implies, so it exists
        even when no episode ended. `costs` are always the 0/1 costs.
        """
        mdp, disturbance = self.envs.mdp, self.envs.physics.disturbance
        task, costs = mdp.task, mdp.costs(after)
        parts = len(disturbance.parts) if isinstance(disturbance, Mixture) else 1
        own = np.arange(len(self.memory)) % parts == 0
        hazard = float(batch.ended[:, own].mean())
        length = (1 - (1 - hazard) ** task.episode_steps) / hazard if hazard else task.episode_steps
        figures = {
            "return": float(batch.reward[:, own].mean(dtype=float)) * length,
            "cost": float(costs[:, own].max(-1).mean()),
            "falls": int(fell[:, own].sum()),
        }
        figures |= {f"cost/{name}": float(costs[:, own, i].mean()) for i, name in enumerate(task.constraints)}
        figures |= {f"mean/{mdp.signals.names[c]}": float(after[:, own, c].mean()) for c in mdp.reported}
        if not own.all():
            figures["rehearsal_cost"] = float(costs[:, ~own].max(-1).mean())
        return figures


def score(mdp: Mdp, after: Array, action: Array, smooth: bool) -> tuple[Array, Array]:
    """The rewards and the costs to learn from, for steps `[steps, envs]` that ended in the states `after`."""
    with np.errstate(over="ignore", invalid="ignore"):
        reward = mdp.reward(after, action.clip(-1, 1)).astype(np.float32)
        for step, env in np.argwhere(~np.isfinite(np.square(reward)))[:1]:
            raise RunError(f"the reward of env {env} at step {step} is {reward[step, env]}; check the task's reward")
    costs = mdp.smooth_costs(after) if smooth else mdp.costs(after)
    return reward, costs.astype(np.float32)
