"""The shipped policies that follow a command."""

from itertools import islice

import numpy as np

from feat_ros.evaluation.episodes import play
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import scene_of
from feat_ros.task.disturbance import Disturbance


class Driven:
    """Robots under commands of the test's choosing."""

    def __init__(self, name, count, **disturbance):
        policy = load_policy(name)
        self.envs = Envs(scene_of(policy), Disturbance(**disturbance), count, np.random.default_rng(0), threads=1)
        self.steps = play(policy, self.envs)

    def hold(self, commands, steps):
        """A reader of signals in the second half of that time."""
        self.envs.whole.commands.values[:], self.envs.whole.commands.remaining[:] = commands, np.inf
        states = np.array([state for _, state in islice(self.steps, steps)])[steps // 2 :]
        return lambda signal: states[..., self.envs.mdp.signals.columns(signal)]


def test_the_go2_follows_full_commands_with_lifted_feet_and_stands_still_when_they_end():
    commands = np.array([[1, 0, 0], [-1, 0, 0], [0, 0.5, 0], [0, 0, -1], [0.5, -0.3, 0.5]])
    robots = Driven("go2", len(commands), sigma=0.1, joint_friction=0.2)
    walking = robots.hold(commands, 150)
    motion = np.dstack((walking("body_velocity")[..., :2], walking("yaw_rate")))
    np.testing.assert_allclose(motion.mean(0), commands, atol=0.15)
    assert walking("feet.height").max(0).min() > 0.02
    standing = robots.hold(0, 150)
    assert standing("feet.contact").all() and np.abs(standing("body_velocity")).max() < 0.05
    assert not robots.envs.falls.down.any() and not standing("body_contact").any()


def test_cruise_holds_each_speed():
    speeds = np.array([0, 1, 3, 5])
    running = Driven("cruise", len(speeds), sigma=0.2).hold(np.outer(speeds, (1, 0, 0)), 200)
    np.testing.assert_allclose(running("speed").mean(0)[:, 0], speeds, atol=0.25)
