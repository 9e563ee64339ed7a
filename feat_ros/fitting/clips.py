"""A recording cut into short clips of equal length, on the simulator's grid of time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.fitting.motion import Episode, Motion
from feat_ros.sim.scene import Scene
from feat_ros.task.robot import HEIGHT, ROLL, YAW

CLIP_SECONDS = 0.24  # running free for longer, a legged robot departs from any recording
LEAST_STEPS = 4  # between the readings of a clip
LONGEST_DELAY, EARLIEST = 0.06, -0.01  # seconds; stamps may run a little late
LONGEST_GAP = 3.5  # sensor intervals without a sample, or control periods without a command
MAX_CLIPS = 400
FINE = 10  # points of `impulses` in each physics step


@dataclass(frozen=True)
class Clips:
    """The first axis of each array is the clip."""

    stride: int  # physics steps from one reading to the next
    starts: Array  # seconds of recording before each
    readings: Array  # [clips, readings, state]
    noise_shares: Array  # [clips, readings]: the part of a sensor's variance that is left after interpolating
    impulses: Array  # [clips, points, output]: the output, summed over time from `LONGEST_DELAY` before the clip
    timestep: float

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def seconds(self) -> Array:
        """Of each reading, from its clip's start."""
        return self.stride * self.timestep * np.arange(self.readings.shape[1])

    def beginnings(self, readings: int) -> "Clips":
        return replace(self, readings=self.readings[:, :readings], noise_shares=self.noise_shares[:, :readings])

    def evenly(self, most: int) -> Array:
        """The ids of at most so many clips, from all over the recording."""
        return np.linspace(0, len(self) - 1, min(len(self), most)).astype(int)

    def part(self, ids: Array | slice) -> "Clips":
        arrays = ("starts", "readings", "noise_shares", "impulses")
        return replace(self, **{name: getattr(self, name)[ids] for name in arrays})

    def outputs(self, delay: float, parts: int = 1) -> Array:
        """`[steps, clips, output]`: the mean of what the drive held in each of the `parts` of each physics step."""
        steps = (self.readings.shape[1] - 1) * self.stride * parts
        edges = FINE * ((LONGEST_DELAY - delay) / self.timestep + np.arange(steps + 1) / parts)
        points, shares = edges.astype(int), edges[:, None] % 1
        summed = (1 - shares) * self.impulses[:, points] + shares * self.impulses[:, points + 1]
        return np.asarray(np.diff(summed, axis=1).swapaxes(0, 1) * parts / self.timestep)


def cut(motion: Motion, scene: Scene) -> Clips:
    """Those in which the robot was upright, and nothing is missing. A long recording gives an even choice of them."""
    timestep = scene.model.opt.timestep
    gaps = np.concatenate([np.diff(episode.times) for episode in motion.episodes])
    interval = float(np.median(gaps)) if len(gaps) else timestep
    stride = max(1, round(interval / timestep))
    grid = stride * timestep * np.arange(max(LEAST_STEPS, round(CLIP_SECONDS / (stride * timestep))) + 1)
    found, elapsed = [], 0.0
    for episode in motion.episodes:
        found += [(elapsed + start, *rest) for start, *rest in _clips_of(episode, grid, interval, scene)]
        elapsed += episode.times[-1]
    chosen = [found[index] for index in np.linspace(0, len(found) - 1, min(len(found), MAX_CLIPS)).astype(int)]
    starts, readings, shares, impulses = (np.array([clip[part] for clip in chosen]) for part in range(4))
    for first in () if motion.has_odometry or not chosen else readings[:, 0]:  # a first guess
        first[HEIGHT] = scene.grounded(scene.qpos(first))[scene.height_address]
    return Clips(stride, starts, readings, shares, impulses, timestep)


def _clips_of(
    episode: Episode, grid: Array, interval: float, scene: Scene
) -> Iterator[tuple[float, Array, Array, Array]]:
    if len(episode.outputs) < 2:
        return
    times, states, mdp = np.array(episode.times), np.array(episode.states), scene.mdp
    fallen = mdp.upright.broken(mdp.signals.complete(states))
    states[:, ROLL : YAW + 1] = np.unwrap(states[:, ROLL : YAW + 1], axis=0)
    output_times, outputs = np.array(episode.output_times), np.array(episode.outputs)
    held = np.diff(output_times)[:, None] * outputs[:-1]
    impulse = np.vstack((0 * outputs[:1], held.cumsum(0)))
    fine_step = scene.model.opt.timestep / FINE
    fine = np.arange(-LONGEST_DELAY, grid[-1] - EARLIEST + 2 * fine_step, fine_step)

    first = int(np.searchsorted(times, output_times[0] + LONGEST_DELAY))
    while first < len(times) and times[first] + fine[-1] <= output_times[-1]:
        start = times[first]
        samples = slice(first, np.searchsorted(times, start + grid[-1]) + 1)
        before, after = np.searchsorted(output_times, start + fine[[0, -1]])
        is_whole = (
            np.diff(times[samples]).max() <= LONGEST_GAP * interval
            and np.diff(output_times[max(0, before - 1) : after + 1]).max() <= LONGEST_GAP * mdp.task.control_period
        )
        if is_whole and not fallen[samples].any():
            share = np.interp(start + grid, times, np.arange(len(times))) % 1
            readings = _interpolated(start + grid, times[samples], states[samples])
            yield start, readings, share**2 + (1 - share) ** 2, _interpolated(start + fine, output_times, impulse)
        first = int(np.searchsorted(times, start + grid[-1] + interval / 2))


def _interpolated(at: Array, times: Array, rows: Array) -> Array:
    return np.transpose([np.interp(at, times, column) for column in rows.T])
