"""Training and evaluation against bare physics and the peers."""

import csv
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import mujoco.batch
import numpy as np

from benchmarks import FEAT
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.training.evaluate import evaluate

type Row = tuple[str, str]  # work, measured
CPO = ("--method", "cpo", "--end-on-fall", "true")
WIDE = (*CPO, "--hidden", 256, 256)
VARIANTS = {  # each with its task, its envs and its flags
    "CPO, 64×64": ("tilt", 128, CPO),
    "CPO, 256×256": ("tilt", 128, WIDE),
    "CPO, 16 envs": ("tilt", 16, CPO),
    "CPO, 1,024 envs": ("tilt", 1024, CPO),
    "the default recipe": ("tilt", 64, ()),
    "`go2`": ("go2", 256, ()),
}
STEPS = 48 * 4096


def random_controls(scene: Scene, *shape: int) -> np.ndarray:
    """Any torque, or targets near the standing pose, which keep such a robot on its feet."""
    noise, actuation = np.random.default_rng(0).uniform(-1, 1, (*shape, scene.model.nu)), scene.mdp.actuation
    return (actuation.standing + 0.2 * noise)[..., np.argsort(scene.motors)] if actuation.is_position else noise


def bare_physics(task: str, envs: int) -> float:
    """Control steps per second of `mujoco.batch` on every core."""
    scene = Scene(load_task(task))
    batch, controls = mujoco.batch.Batch(scene.model, envs), random_controls(scene, STEPS // envs, envs)
    batch.qpos[:], live = scene.start, batch.ctrl
    began = time.perf_counter()
    for control in controls:
        live[:] = control
        batch.step(nstep=scene.substeps)
    return len(controls) * envs / (time.perf_counter() - began)


def feat(*words: object) -> float:
    """The seconds that the command takes."""
    began = time.perf_counter()
    subprocess.run([*FEAT, *map(str, words)], stdout=subprocess.DEVNULL, timeout=3600, check=True)
    return time.perf_counter() - began


def rate(folder: Path, *words: object, steps: int = STEPS) -> float:
    """Steps per second of a whole run, after its first iteration, as the peers are timed."""
    feat(*words, "--out", folder, "--steps", steps, "--verdict-episodes", 0)
    with (folder / "metrics.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    return (int(last["steps"]) - int(first["steps"])) / (float(last["seconds"]) - float(first["seconds"]))


def share(ours: float, yardstick: float) -> str:
    return f"{ours / yardstick:.0%} ({ours:,.0f} of {yardstick:,.0f} steps/s)"


def throughput(folder: Path, peers: dict[str, str | None]) -> Iterator[Row]:
    rates = {}
    for name, (task, envs, flags) in VARIANTS.items():
        rates[name] = rate(folder / name, "train", "--task", task, "--envs", envs, *flags)
        yield f"Training ÷ physics: {name}", share(rates[name], bare_physics(task, envs))

    alone = rate(folder / "alone", "train", *WIDE, "--threads", 1)
    policies = {(folder / name / "policy.onnx").read_bytes() for name in ("alone", "CPO, 256×256")}
    result = "the same policy file" if len(policies) == 1 else "ANOTHER POLICY"
    yield "Every core ÷ one, at 256×256", f"{rates['CPO, 256×256'] / alone:.2f}×, and {result}"

    source = folder / "CPO, 64×64"
    cpo, anchored = (rate(folder / name, "transfer", "--source", source, "--method", name) for name in ("cpo", "feat"))
    yield "A transfer by FEAT ÷ by CPO", share(anchored, cpo)
    yield from _evaluation()
    for name, command in peers.items():
        measured = f"not run: give --{name.lower()}"
        if command:
            output = subprocess.run(shlex.split(command), capture_output=True, text=True, timeout=3600, check=True)
            theirs = float(re.findall(r"steps_per_s=([\d.]+)", output.stdout)[-1])
            measured = f"{rates['CPO, 64×64'] / theirs:.1f}× (it runs {theirs:,.0f} steps/s)"
        yield f"CPO, 64×64 ÷ {name}", measured


def _evaluation() -> Iterator[Row]:
    bare, began = bare_physics("tilt", 128), time.perf_counter()
    evaluate("feat_plus", episodes=100, sigma=0.1)
    yield "`evaluate()` ÷ physics, 100 episodes", share(100_000 / (time.perf_counter() - began), bare)
    for episodes in (100, 1000):
        seconds = feat("evaluate", "feat_plus", "--sigma", 0.1, "--episodes", episodes)
        yield f"`feat evaluate` with start-up ÷ physics, {episodes:,} episodes", share(1000 * episodes / seconds, bare)
