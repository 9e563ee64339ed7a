"""From a recording to ranges for a transfer, with a test on a part that was not fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from feat_ros.core.devices import Device
from feat_ros.core.errors import InputError
from feat_ros.core.progress import counting
from feat_ros.fitting.clips import Clips, cut
from feat_ros.fitting.held_out import Trial, trial_of
from feat_ros.fitting.motion import Motion
from feat_ros.fitting.prediction import Predictor
from feat_ros.fitting.refinement import refined
from feat_ros.fitting.shooting import Shooting
from feat_ros.fitting.signs import reversed_joint
from feat_ros.fitting.unknowns import BodyFit, Estimate
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance, covering

LEAST_CLIPS = 15
HELD_OUT = 0.15  # of the clips, at the end, are kept for the test
PACES = (0, *[1] * 9, 0.5, 0.5, 0.4, 0.3, 0.3, 0.2, 0.2, 0.15)  # of the body in each step of the search
WIDTH = 3.0  # standard errors on each side of a range
UNTOLD = 0.5  # of the spread that was believed before: an error over this means that the recording hardly tells
CONFUSED = 0.8  # a correlation
NOISE_WIDTH = 0.2  # of a noise level, on each side
UNEXPLAINED = 0.7  # of the error of predicting each signal's mean: more is not this robot
WEAKEST = 0.3  # of the motors' usual strength: commands that do less than this reach other joints
ODD_MOTOR = 0.3  # of the others' strength, by which one may differ without remark
LEAST_MOTION = 0.05  # rad, of some joint in some clip
CHECK_WIRING = "check the policy's model, and the joints' order, signs and offsets in --config"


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
    if joint := reversed_joint(clips, scene, motion.has_odometry, threads):
        raise InputError(f"{origin}: '{joint}' moves as if its sign were reversed; {CHECK_WIRING}")
    fitted = round((1 - HELD_OUT) * len(clips))
    coarse = Shooting(Predictor(scene, clips.part(slice(fitted)), threads, device), motion.has_odometry)
    for step in counting(len(PACES), "Fitting the simulator"):
        pause()
        coarse.step(PACES[step])
    search = refined(coarse, pause)
    trial = trial_of(search, clips.part(slice(fitted, None)))
    found, noise = search.result(), _noise(search, motion)
    _require_explained(trial, found, origin)

    values = {name: estimate.value for name, estimate in found.estimates().items()}
    motors = dict(zip(scene.robot.joints, found.motors(), strict=True))
    return Fit(
        values=values | {"joint_strength": _unevenness(found)} | noise,
        ranges=covering(_ranges(found, noise), _ranges(coarse.result(), noise)),  # a transfer's model is coarse
        motors=motors,
        doubts=_odd_motors(motors) + _doubts(found, motion) + _of_form(found, search.predictor),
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


def _require_explained(trial: Trial, found: BodyFit, origin: str) -> None:
    mean = trial.measured[:, trial.seconds <= 0].mean(1, keepdims=True)
    is_predicted = trial.error(trial.fitted) < UNEXPLAINED * trial.error(mean)
    is_driven = np.median([motor.value for motor in found.motors()]) > WEAKEST
    if not (is_predicted and is_driven):
        raise InputError(f"{origin}: no body of this model moves as the recording does; {CHECK_WIRING}")


def _ranges(found: BodyFit, noise: dict[str, float]) -> Disturbance:
    spans = {name: _span(estimate) for name, estimate in found.estimates().items()}
    spans["delay"] = max(0.0, spans["delay"][0]), max(0.0, spans["delay"][1])
    spans["joint_strength"] = (min(1.0, _unevenness(found)),) * 2
    spans |= {name: ((1 - NOISE_WIDTH) * level, (1 + NOISE_WIDTH) * level) for name, level in noise.items()}
    return Disturbance.model_validate({name: [float(f"{edge:.3g}") for edge in span] for name, span in spans.items()})


def _unevenness(found: BodyFit) -> float:
    """The largest share by which a motor's strength departs from their mean."""
    mean = found.estimates()["strength"].value
    return max(abs(motor.value / mean - 1) for motor in found.motors())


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
        f"'{joint}' moves as if its motor had {motor.value:.0%} of its strength: check it."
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


def _of_form(found: BodyFit, predictor: Predictor) -> list[str]:
    if not (form := found.body.form):
        return []
    own = 1000 * predictor.clips.timestep
    return [
        f"The best values and the prediction are those of a refined model: a timestep of {own / predictor.parts:.3g} "
        f"ms, {form['contact_softness']:.2g} times the contacts' time constant (solref), and "
        f"{form['rotor_inertia']:.2g} times the joints' armature. A transfer takes the model as it is, so each range "
        "also holds the value with which that best imitates the robot."
    ]
