"""A head start for a task with a gait: the new policy imitates a sketch of it.

Exploration alone seldom lifts a foot that carries weight, so at first it gets no sign of how to walk.
"""

import numpy as np
import torch

from feat_ros.core.errors import InputError
from feat_ros.learning.learner import Learner
from feat_ros.sim.commands import CommandSampler
from feat_ros.sim.gait import Stride
from feat_ros.sim.scene import Scene
from feat_ros.training.distillation import imitate

EXAMPLES, MINIBATCH, RATE = 32_768, 256, 3e-3


def imitate_gait(learner: Learner, scene: Scene) -> None:
    """Every input but the command, the velocity and the clock is random here, so the network learns to ignore them."""
    actor, rng, task = learner.actor, learner.rng, scene.task
    if not (task.gait and task.drive):
        raise InputError(f"imitation: the task {task.name} needs a `gait` and a `drive` for that; leave it out")
    sampler, stride = CommandSampler(task.commands, EXAMPLES, rng), Stride(scene, task.gait)
    sampler.draw(np.arange(EXAMPLES))
    phase, command = rng.random((EXAMPLES, 1)), sampler.values
    drift = rng.laplace(0, task.gait.DRIFT * 1.5, (EXAMPLES, 3)) * bool(actor.remembered_velocity)
    velocity = command * (1, 1, 0) + drift
    wanted = actor.tensor(stride.sketch(phase, command, velocity).clip(-1, 1)).float()

    features = rng.standard_normal((EXAMPLES, actor.shapes[0][0]), np.float32)
    features[:, -task.gait.CLOCK_SIZE :] = stride.clock(phase, stride.stepping(command, velocity))
    estimate_columns = scene.mdp.known[: actor.estimate_size]
    columns = scene.mdp.signals.columns_of(("command", "body_velocity"))
    for column, values in zip(columns, (*command.T, *velocity.T), strict=True):
        normalised = (values - values.mean()) / (values.std() or 1)
        features[:, actor.actions + np.flatnonzero(estimate_columns == column)] = normalised[:, None]

    steps, examples = learner.settings.imitation, actor.tensor(features)
    optimiser = torch.optim.Adam([actor.theta], RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for rows in rng.integers(EXAMPLES, size=(steps, MINIBATCH)):
        imitate(actor, optimiser, examples, wanted, rows[None])
        schedule.step()
