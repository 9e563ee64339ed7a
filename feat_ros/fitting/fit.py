"""From a recording to ranges for a transfer, with a test on a part that was not fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.devices import Device
from feat_ros.core.errors import InputError
from feat_ros.core.progress import counting
from feat_ros.fitting.clips import Clips, cut
from feat_ros.fitting.motion import Motion
from feat_ros.fitting.prediction import Predictor
from feat_ros.fitting.shooting import Shooting
from feat_ros.fitting.unknowns import BodyFit, Estimate
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance

LEAST_CLIPS = 15
HELD_OUT = 0.15  # of the clips, at the end, are kept for the test
STARTS_ALONE, STEPS = 3, 18  # of the search, before the body moves, and in all
TRIAL_STEPS = 6
WIDTH = 3.0  # standard errors on each side of a range
UNTOLD = 0.5  # of the spread that was believed before: an error over this means that the recording hardly tells
CONFUSED = 0.8  # a correlation
NOISE_WIDTH = 0.2  # of a noise level, on each side
UNEXPLAINED = 0.7  # of the error of predicting each signal's mean: more is not this robot
ODD_MOTOR = 0.3  # of the others' strength, by which one may differ without remark
LEAST_MOTION = 0.05  # rad, of some joint in some clip


@dataclass(frozen=True)
class Trial:
    """Predictions of the clips that were not fitted. Each array is `[clips, readings, state]`."""

    seconds: Array  # of each reading, from the last that its clip's first state was fitted to
    measured: Array
    nominal: Array
    fitted: Array
    columns: Array  # of the signals that the robot measures

    def error(self, predicted: Array) -> float:
        """The root of the mean square, with each signal in units of its own spread within a clip."""
        spread = self.measured[..., self.columns].std(1).mean(0) + 1e-9
        errors = (predicted - self.measured)[:, self.seconds > 0][..., self.columns] / spread
        return float(np.sqrt(np.square(errors).mean()))


@dataclass(frozen=True)
class Fit:
    values: dict[str, float]  # by the names of `Disturbance`
    ranges: Disturbance
    motors: dict[str, Estimate]  # each one's strength
    doubts: list[str]  # what the recording cannot tell
    seconds: float  # of the recording that were used
    trial: Trial


def fit(
    motion: Motion,
    scene: Scene,
    origin: str,
    threads: int = 0,
    pause: Callable[[], None] = lambda: None,
    device: Device = "cpu",
) -> Fit:
    """`pause` is called every few seconds, and may raise to end the work. The trial is always on the CPU."""
    clips = cut(motion, scene)
    _require_enough(clips, scene, origin)
    fitted = round((1 - HELD_OUT) * len(clips))
    search = Shooting(Predictor(scene, clips.part(slice(fitted)), threads, device), motion.has_odometry)
    for step in counting(STEPS, "Fitting the simulator"):
        pause()
        search.step(moves_body=step >= STARTS_ALONE)
    found = search.result()
    trial = _trial(scene, clips.part(slice(fitted, None)), motion.has_odometry, found, threads)
    _require_explained(trial, origin)

    estimates, noise = found.estimates(), _noise(search, motion)
    motors = dict(zip(scene.robot.joints, found.motors(), strict=True))
    spans = {name: _span(estimate) for name, estimate in estimates.items()}
    spans["delay"] = max(0.0, spans["delay"][0]), max(0.0, spans["delay"][1])
    widest = max(abs(motor.value / estimates["strength"].value - 1) for motor in motors.values())
    spans["joint_strength"] = (min(1.0, widest),) * 2
    spans |= {name: ((1 - NOISE_WIDTH) * level, (1 + NOISE_WIDTH) * level) for name, level in noise.items()}
    return Fit(
        values={name: estimate.value for name, estimate in estimates.items()} | {"joint_strength": widest} | noise,
        ranges=Disturbance.model_validate({name: [float(f"{edge:.3g}") for edge in s] for name, s in spans.items()}),
        motors=motors,
        doubts=_odd_motors(motors) + _doubts(found, motion),
        seconds=fitted * float(clips.seconds[-1]),
        trial=trial,
    )


def _require_enough(clips: Clips, scene: Scene, origin: str) -> None:
    if len(clips) < LEAST_CLIPS:
        raise InputError(
            f"{origin}: it has under 5 s in which the robot is upright, with sensors and commands "
            "unbroken; record about 60 s of driving"
        )
    angles = clips.readings[..., scene.robot.positions]
    smoothed = np.array([part.mean(1) for part in np.array_split(angles, 4, axis=1)])
    if np.ptp(smoothed, axis=0).max() < LEAST_MOTION:
        raise InputError(f"{origin}: the joints hardly move in it; record about 60 s of driving")


def _trial(scene: Scene, clips: Clips, has_odometry: bool, found: BodyFit, threads: int) -> Trial:
    """Each body finds its first states from the first half of each clip, and then predicts the second."""
    shown, predictions = (len(clips.seconds) + 1) // 2, []
    for values in (found.unknowns.usual, found.values):
        search = Shooting(Predictor(scene, clips.beginnings(shown), threads, "cpu"), has_odometry, values)
        for _ in range(TRIAL_STEPS):
            search.step(moves_body=False)
        body = found.unknowns.body(values)
        predictions.append(Predictor(scene, clips, threads, "cpu").predict([body], search.starts[None])[0])
    nominal, fitted = predictions
    seconds = clips.seconds - clips.seconds[shown - 1]
    return Trial(seconds, clips.readings, nominal, fitted, search.noise_model.measured)


def _require_explained(trial: Trial, origin: str) -> None:
    mean = trial.measured[:, trial.seconds <= 0].mean(1, keepdims=True)
    if not trial.error(trial.fitted) < UNEXPLAINED * trial.error(mean):
        raise InputError(
            f"{origin}: no body of this model moves as the recording does; check the policy's model, and the joints' "
            "order, signs and offsets in --config"
        )


def _span(estimate: Estimate) -> tuple[float, float]:
    unknown, reach = estimate.unknown, min(WIDTH * estimate.error, 2 * estimate.unknown.spread)
    return max(unknown.least, estimate.value - reach), min(unknown.most, estimate.value + reach)


def _noise(search: Shooting, motion: Motion) -> dict[str, float]:
    """That of the robot's sensors, and on top of it any that a graph injected."""
    model = search.noise_model
    levels = model.levels(search.noise)
    if motion.injected is None:
        return levels
    own, noisy = (states[:, model.measured] for states in motion.injected)
    injected = model.levels(model.fit(own, noisy - own))
    return {name: float(np.hypot(level, injected[name])) for name, level in levels.items()}


def _odd_motors(motors: dict[str, Estimate]) -> list[str]:
    usual = np.median([motor.value for motor in motors.values()])
    return [
        f"'{joint}' moves as if its motor had {motor.value:.0%} of its strength: check it, and its sign in --config."
        for joint, motor in motors.items()
        if abs(motor.value / usual - 1) > ODD_MOTOR
    ]


def _doubts(found: BodyFit, motion: Motion) -> list[str]:
    estimates = found.estimates()
    doubts = []
    if found.unknowns.holds_mass:
        del estimates["mass"]
        doubts.append(
            "Without joint springs, heavier links move as weaker motors do. So `mass` stays the model's, and "
            "`strength` and `payload` make up for it. Weigh the robot, and put its masses in the model."
        )
    unsure = {name: estimate.error / estimate.unknown.spread for name, estimate in estimates.items()}
    if untold := [name for name in estimates if unsure[name] > UNTOLD]:
        doubts.append(
            f"The recording hardly tells {', '.join(untold)}; such a range is mostly what robots usually have."
        )
    pairs = combinations([name for name in estimates if unsure[name] > UNTOLD / 4], 2)
    if confused := {name for pair in pairs if abs(found.correlation(*pair)) > CONFUSED for name in pair}:
        doubts.append(f"A change in one of these looks like changes in the others: {', '.join(sorted(confused))}.")
    if motion.is_excerpt:
        doubts.append("The bag is long, and only its beginning was read.")
    doubts.append("No recording tells of the ground and the pushes to come. A sensor's gain and offset are not fitted.")
    return doubts
