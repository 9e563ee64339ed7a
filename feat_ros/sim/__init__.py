"""Batched MuJoCo physics. Importing this package registers the Gymnasium envs."""

import gymnasium

for _task in ("tilt", "fall", "velocity"):
    gymnasium.register(
        f"feat_ros/HalfCheetah{_task.title()}-v0",
        entry_point="feat_ros.sim.gym_env:TaskEnv",
        max_episode_steps=1000,
        kwargs={"task": _task},
    )

gymnasium.register("feat_ros/Task-v0", entry_point="feat_ros.sim.gym_env:TaskEnv")
