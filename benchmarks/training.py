"""Training and evaluation against bare physics and the peers, and what `velocity` learns."""

import csv
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mujoco.batch
import numpy as np
import psutil

from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.training.evaluate import evaluate
from harness import FEAT

Row = tuple[str, str, str]  # work, goal, measured
VARIANTS = {
    "default": (128, []),
    "256×256 policy": (128, ["--hidden", "256", "256"]),
    "16 envs": (16, []),
    "1,024 envs": (1024, []),
}
STEPS = 32 * 4096


def bare_physics(envs: int) -> float:
    """Control steps per second of `mujoco.batch` on every core, under random actions."""
    batch = mujoco.batch.Batch(Scene(load_task("velocity")).model, envs)
    actions, control = np.random.default_rng(0).uniform(-1, 1, (STEPS // envs, envs, 6)), batch.ctrl
    began = time.perf_counter()
    for action in actions:
        control[:] = action
        batch.step(nstep=5)
    return len(actions) * envs / (time.perf_counter() - began)


def feat(*words: object) -> list[float]:
    """Runs the command, and returns its resident memory in MB, sampled twice a second."""
    memory = []
    with psutil.Popen([*FEAT, *map(str, words)], stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 3600
        while process.poll() is None and time.monotonic() < deadline:
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.5)
        process.kill() if process.poll() is None else None
    if process.returncode:
        raise RuntimeError(f"feat {words} ended with code {process.returncode}")
    return memory


def rate(folder: Path, *words: object) -> float:
    """Steps per second of a whole run, after its first iteration, as the peers are timed."""
    feat(*words, "--out", folder, "--steps", STEPS, "--verdict-episodes", 0)
    with (folder / "metrics.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    return (int(last["steps"]) - int(first["steps"])) / (float(last["seconds"]) - float(first["seconds"]))


def throughput(folder: Path, peers: dict[str, tuple[int, str | None]]) -> Iterator[Row]:
    rates = {}
    for name, (envs, flags) in VARIANTS.items():
        bare, run = bare_physics(envs), folder / name
        rates[name] = ours = rate(run / "source", "train", "--task", "velocity", "--envs", envs, *flags)
        yield f"CPO training ÷ physics, {name}", "≥ 45%", f"{ours / bare:.0%} ({ours:,.0f} of {bare:,.0f} steps/s)"
        cpo, anchored = (
            rate(run / m, "transfer", "--source", run / "source", "--method", m, "--envs", envs)
            for m in ("cpo", "feat")
        )
        yield f"FEAT ÷ CPO, {name}", "≥ 85%", f"{anchored / cpo:.0%} ({anchored:,.0f} of {cpo:,.0f} steps/s)"
        episodes = min(envs, 256)
        began = time.perf_counter()
        evaluate(run / "source", episodes=episodes, sigma=0.1)
        speed = 1000 * episodes / (time.perf_counter() - began)
        yield (
            f"`evaluate()` ÷ physics, {name}, {episodes} episodes",
            "≥ 70%",
            f"{speed / bare:.0%} ({speed:,.0f} steps/s)",
        )
    for episodes in (100, 1000):
        began = time.perf_counter()
        subprocess.run(
            [*FEAT, "evaluate", "feat_plus", "--sigma", "0.1", "--episodes", str(episodes)],
            capture_output=True,
            timeout=600,
            check=True,
        )
        speed = 1000 * episodes / (time.perf_counter() - began)
        yield (
            f"`feat evaluate` with start-up ÷ physics, {episodes:,} episodes",
            "≥ 70%",
            f"{speed / bare_physics(128):.0%} ({speed:,.0f} steps/s)",
        )
    for name, (goal, command) in peers.items():
        measured = f"not run: give --{name.lower()}"
        if command:
            output = subprocess.run(
                shlex.split(command), capture_output=True, text=True, timeout=3600, check=True
            ).stdout
            theirs = float(re.findall(r"steps_per_s=([\d.]+)", output)[-1])
            measured = f"{rates['default'] / theirs:.1f}× (it runs {theirs:,.0f} steps/s)"
        yield f"CPO training ÷ {name}", f"≥ {goal}×", measured


def learning(folder: Path, workers: int) -> Iterator[Row]:
    goals = {488 * 4096: "2,786", 2441 * 4096: "2,965"}

    def one_seed(seed: int) -> tuple[list[tuple[float, float]], list[float]]:
        scores = []
        for steps in goals:
            memory = feat(
                "train",
                "--task",
                "velocity",
                "--seed",
                seed,
                "--steps",
                steps,
                "--threads",
                1,
                "--out",
                folder / f"seed{seed}",
                "--resume",
                "--verdict-episodes=0",
            )
            result = evaluate(folder / f"seed{seed}", episodes=50, threads=1)
            scores.append((result.returns.mean, 1000 * result.cost.mean))
        return scores, memory

    with ThreadPoolExecutor(workers) as pool:
        scores, memories = zip(*pool.map(one_seed, range(3)), strict=True)
    for (steps, goal), seeds in zip(goals.items(), np.transpose(scores, (1, 0, 2)), strict=True):
        each = "; ".join(f"{value:,.0f} at {cost:.0f}" for value, cost in seeds)
        yield (
            f"`velocity` return within {steps / 1e6:.0f}M steps",
            f"≥ {goal} at cost ≤ 25",
            f"{seeds[:, 0].mean():,.0f} at cost {seeds[:, 1].mean():.1f} ({each})",
        )
    memory = memories[0]
    yield (
        "Training memory, a tenth into 8M steps and at the peak",
        "< 1 GB, flat",
        f"{memory[len(memory) // 10]:.0f} and {max(memory):.0f} MB",
    )
