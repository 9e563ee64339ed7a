"""What a few seconds of a robot's sensors say of its fit with a policy."""

import math
from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.joint_messages import JointCollector
from feat_ros.runtime.readings import Feed
from feat_ros.safety.handling import Handling
from feat_ros.safety.limits import Limits
from feat_ros.task.manifest import Manifest
from feat_ros.task.robot import HEIGHT

HEIGHT_TOLERANCE = 0.3  # metres
NOISE_SHARE = 0.1  # of a value's spread in running, above which resting noise is a problem


class Finding(NamedTuple):
    subject: str
    text: str
    fix: str | None = None  # None: all is well


def feed_findings(feed: Feed, topic: str, collector: JointCollector, period: float) -> list[Finding]:
    """For a topic that has been heard."""
    if feed.name == "joints" and (problem := collector.missing() or feed.problem):
        return [Finding(topic, problem, "publish position and velocity for it, or set its name under hardware.joints")]
    if not math.isfinite(feed.interval):
        return [Finding(topic, "its stamps do not advance", "stamp each message with the time of its measurement")]
    rate, needed = 1 / feed.interval, 1 / period
    fix = f"publish at {needed:g} Hz or more; {5 * needed:g} Hz is better" if rate < 0.95 * needed else None
    found = [Finding(topic, f"{rate:.0f} Hz", fix)]
    if feed.problem:
        found.append(Finding(topic, feed.problem, "fix the driver's output"))
    elif feed.name == "joints":
        found.append(Finding(topic, f"all {len(collector.names)} joints have a position and a velocity"))
    return found


def state_findings(states: Array, manifest: Manifest, handling: Handling) -> list[Finding]:
    """`states` is `[samples, size]`, from a robot at rest."""
    mdp, robot = handling.mdp, manifest.robot
    states = mdp.signals.complete(states)
    mean, limits = states.mean(0), Limits(handling)
    positions = np.abs(mean[robot.positions])
    if (positions > np.maximum(np.pi, 2 * np.abs(robot.start))).any():
        text = (
            f"joint '{robot.joints[positions.argmax()]}' reads {positions.max():.1f}, which looks like degrees or ticks"
        )
        found = [Finding("units", text, "publish radians, and set the joint's offset under hardware.joints")]
    else:
        found = [Finding("units", "joint positions look like radians")]
    problem = limits.pose_problem(mean)
    found.append(
        Finding(
            "pose",
            problem or "upright, and in a pose to arm in",
            problem and "the monitor will not arm until this is put right",
        )
    )
    if HEIGHT in mdp.observed:
        usual = manifest.checks[0].observation[list(mdp.observed).index(HEIGHT)] + robot.height_zero
        height = mean[HEIGHT] + robot.height_zero
        fix = (
            "publish metres above the floor, or set hardware.odom_floor"
            if abs(height - usual) > HEIGHT_TOLERANCE
            else None
        )
        found.append(Finding("height", f"{height:.2f} m above the floor; about {usual:.2f} m in training", fix))
    noise = mdp.observe(states).std(0)
    shares = noise / np.array(manifest.observation_spread)
    worst = int(shares.argmax())
    text = f"most on {mdp.observation_names[worst]}: {noise[worst]:.2g}, {shares[worst]:.0%} of its spread in use"
    fix = (
        "hold the robot still; if it is, filter that sensor or train with more noise"
        if shares[worst] > NOISE_SHARE
        else None
    )
    return [*found, Finding("resting noise", text, fix)]
