"""Any task as a Gymnasium env, with the step's cost in `info["cost"]`."""

from typing import Any

import gymnasium
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.config import validate
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.robot import SPEED


class TaskEnv(gymnasium.Env[Array, Array]):
    """Keyword arguments are disturbances, such as `sigma=0.1`."""

    def __init__(self, task: str = "tilt", render_mode: None = None, **disturbance: Any) -> None:
        self.scene = Scene(load_task(task))
        self.disturbance = validate(Disturbance, disturbance, "TaskEnv")
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.scene.mdp.observed.shape, np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(self.scene.robot.joints),), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.envs = Envs(self.scene, self.disturbance, 1, self.np_random, threads=1)
        return self.envs.seen[0].copy(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        mdp, task = self.scene.mdp, self.scene.task
        action = np.clip(action, -1, 1)
        state = self.envs.step(action[None])[0]
        costs, fell = mdp.costs(state), bool(self.envs.falls.down[0])
        info = {
            "cost": float(costs.max()),
            "costs": dict(zip(task.constraints, costs.tolist(), strict=True)),
            "fell": fell,
            "x_velocity": float(state[SPEED]),
        }
        timed_out = bool(self.envs.age[0] >= task.episode_steps)
        return (
            self.envs.seen[0].copy(),
            float(mdp.reward(state, action)),
            fell and task.fall_ends_episode,
            timed_out,
            info,
        )
