"""`make bench-fit`: how well `feat fit` finds random bodies, from 60 s of their noisy sensors."""

import argparse
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.recording import record
from feat_ros.bags.reader import Recording
from feat_ros.fitting.fit import fit
from feat_ros.fitting.motion import read_motion
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.disturbance import Disturbance

BODIES = {
    "feat_plus": {
        "mass": (0.85, 1.3),
        "payload": (0, 2),
        "strength": (0.85, 1.1),
        "friction": (0.7, 1.3),
        "joint_damping": (0.7, 1.4),
        "joint_friction": (0, 2),
        "delay": (0, 0.02),
        "sigma": (0.03, 0.2),
    },
    "go2": {
        "payload": (0, 4),
        "strength": (0.9, 1.1),
        "friction": (0.5, 1.1),
        "joint_damping": (0.5, 3),
        "joint_friction": (0, 0.4),
        "delay": (0, 0.02),
        "joint_position_noise": (0.002, 0.01),
        "joint_velocity_noise": (0.2, 1),
        "gyro_noise": (0.02, 0.1),
        "orientation_noise": (0.005, 0.02),
    },
}
RELATIVE = ("mass", "strength", "friction", "joint_damping", "sigma")  # and every noise


def of_other_form(scene: Scene, rng: np.random.Generator) -> Scene:
    """It also differs in ways that the fit has no term for: the contacts' damping, and the friction cone."""
    other = scene.finer(round(scene.model.opt.timestep / 0.001))
    other.model.geom_solref[:] *= rng.uniform(0.5, 1.7), rng.uniform(0.7, 1.3)
    other.model.dof_armature[:] *= rng.uniform(0.7, 2)
    other.model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    return other


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", choices=BODIES, default="feat_plus")
    parser.add_argument("--bodies", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0, help="of the first body")
    parser.add_argument("--other-form", action="store_true", help="steps of 1 ms, and other contacts and rotors")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--each", action="store_true", help="print every body's figures too")
    given = parser.parse_args()
    policy, spans = load_policy(given.policy), BODIES[given.policy]
    errors, inside, seconds, gains = [], [], [], []
    for seed in range(given.seed, given.seed + given.bodies):
        rng = np.random.default_rng(seed)
        truth = {name: rng.uniform(*span) for name, span in spans.items()}
        scene = of_other_form(scene_of(policy), rng) if given.other_form else None
        with tempfile.TemporaryDirectory() as scratch:
            record(bag := Path(scratch, "bag"), policy, Disturbance(**truth), 60, seed, scene=scene)
            began = time.perf_counter()
            found = fit(read_motion(Recording(bag), policy.mdp, None), scene_of(policy), "bag", given.threads)
            seconds.append(time.perf_counter() - began)
        gains.append(found.trial.error(found.trial.fitted) / found.trial.error(found.trial.nominal))
        errors.append(
            [abs(found.values[name] - true) / (true if _relative(name) else 1) for name, true in truth.items()]
        )
        ranges = {name: getattr(found.ranges, name) for name in truth}
        inside.append([low <= truth[name] <= high for name, (low, high) in ranges.items()])
        for name in truth if given.each else ():
            print(
                f"{seed} {name}: true {truth[name]:.4g}, fitted {found.values[name]:.4g} in {ranges[name]}", flush=True
            )
    print(f"| Of {given.bodies} bodies | Median error | Largest error | Truth inside the range |\n|---|---|---|---|")
    for name, error, hits in zip(spans, np.transpose(errors), np.transpose(inside), strict=True):
        form = "{:.1%}" if _relative(name) else "{:.2g}"
        print(f"| `{name}` | {form.format(np.median(error))} | {form.format(error.max())} | {hits.sum()} |")
    print(f"\nA fit took {np.median(seconds):.0f} s, and at most {max(seconds):.0f} s.")
    print(f"It left {np.median(gains):.0%} of the model's error of prediction, and at most {max(gains):.0%}.")


def _relative(name: str) -> bool:
    return name in RELATIVE or name.endswith("_noise")


if __name__ == "__main__":
    main()
