"""Finds a joint that turns the other way than the hardware config says.

No unknown of a body stands for that, so a fit would put it down to friction and noise.
"""

from dataclasses import replace

import numpy as np

from feat_ros.fitting.clips import Clips
from feat_ros.fitting.prediction import Predictor
from feat_ros.fitting.shooting import Shooting
from feat_ros.sim.scene import Scene
from feat_ros.task.robot import Robot

PROBE_CLIPS = 32
CLEARLY_BETTER = 0.95  # of the scatter with the signs as they are


def reversed_joint(clips: Clips, scene: Scene, has_odometry: bool, threads: int) -> str | None:
    """The joint whose other sign lets the model predict the clips best, if that is clearly better."""

    def scatter(tried: Clips) -> float:
        return Shooting(Predictor(scene, tried, threads, "cpu"), has_odometry).scatter

    robot, few = scene.robot, clips.part(clips.evenly(PROBE_CLIPS))
    mirrored = {joint: scatter(_mirrored(few, robot, index)) for index, joint in enumerate(robot.joints)}
    best = min(mirrored, key=mirrored.__getitem__)
    return best if mirrored[best] < CLEARLY_BETTER * scatter(few) else None


def _mirrored(clips: Clips, robot: Robot, joint: int) -> Clips:
    readings, impulses = np.copy(clips.readings), np.copy(clips.impulses)
    readings[..., robot.positions][..., joint] *= -1
    readings[..., robot.velocities][..., joint] *= -1
    impulses[..., joint] *= -1  # its torque or its target; gains have no sign
    return replace(clips, readings=readings, impulses=impulses)
