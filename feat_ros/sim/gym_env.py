"""Any task as a Gymnasium env, with the step's cost in `info["cost"]`."""

from typing import Any

import gymnasium
import numpy as np

from feat_ros.core.config import validate
from feat_ros.core.disturbance import Disturbance
from feat_ros.core.robot import SPEED, Array
from feat_ros.core.task import load_task
from feat_ros.sim.envs import Envs
from feat_ros.sim.world import World


class TaskEnv(gymnasium.Env[Array, Array]):
    """Keyword arguments are disturbances, such as `sigma=0.1`."""

    def __init__(self, task: str = "tilt", render_mode: None = None, **disturbance: Any) -> None:
        self.world = World(load_task(task))
        self.disturbance = validate(Disturbance, disturbance, "TaskEnv")
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.world.rules.observed.shape, np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(self.world.robot.joints),), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.envs = Envs(self.world, self.disturbance, 1, self.np_random, threads=1)
        return self.envs.seen[0].copy(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        rules, task = self.world.rules, self.world.task
        action = np.clip(action, -1, 1)
        state = self.envs.step(action[None])[0]
        costs, fell = rules.costs(state), bool(rules.upright.broken(state))
        info = {
            "cost": float(costs.max()),
            "costs": dict(zip(task.constraints, costs.tolist(), strict=True)),
            "fell": fell,
            "x_velocity": float(state[SPEED]),
        }
        timed_out = bool(self.envs.age[0] >= task.episode_steps)
        return (
            self.envs.seen[0].copy(),
            float(rules.reward(state, action)),
            fell and task.fall_ends_episode,
            timed_out,
            info,
        )
