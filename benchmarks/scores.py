"""`make bench-scores`: policies in Gymnasium's own HalfCheetah-v5 under plain ONNX Runtime, with no code of ours."""

import argparse
import os
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

GROUP = 50
# Policy, episodes, sigma, physics steps of delay, mass.
CASES = [
    ("cpo", 100, 0.0, 0, 1.0),
    ("feat", 100, 0.1, 0, 1.0),
    ("feat_plus", 1000, 0.2, 0, 1.0),
    ("feat_plus", 1000, 0.4, 0, 1.0),
    ("feat_plus", 1000, 0.1, 2, 1.0),
    ("feat_plus", 1000, 0.1, 0, 1.2),
]


def episodes(name: str, count: int, sigma: float, late: int = 0, mass: float = 1.0, seed: int = 0) -> np.ndarray:
    """Each episode's return, mean cost and whether it fell: past 1 rad, or stuck past 0.5 rad over some 1.5 s."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(Path(__file__).parents[1] / f"models/{name}.onnx", options)
    envs, rng = [gymnasium.make("HalfCheetah-v5").unwrapped for _ in range(count)], np.random.default_rng(seed)
    for env in envs if mass != 1 else ():
        env.model.body_mass[:] *= mass
        env.model.body_inertia[:] *= mass
        mujoco.mj_setConst(env.model, env.data)
    for env in envs if late else ():
        _delay(env, late)
    observation, found = np.array([env.reset(seed=seed + i)[0] for i, env in enumerate(envs)]), np.zeros((3, count))
    memory = [np.zeros((count, port.shape[1]), np.float32) for port in session.get_inputs()[1:]]
    mean_pitch = np.zeros(count)
    for _ in range(1000):
        noisy = (observation * rng.normal(1, sigma, observation.shape)).astype(np.float32)
        action, *memory = session.run(None, dict(zip(("observation", "memory"), (noisy, *memory), strict=False)))
        observation, reward = map(
            np.array, zip(*(env.step(a)[:2] for env, a in zip(envs, action, strict=True)), strict=True)
        )
        found[:2] += reward, (abs(observation[:, 1]) > 0.3) / 1000
        mean_pitch += (1 - np.exp(-0.05 / 1.5)) * (observation[:, 1].clip(-1, 1) - mean_pitch)
        found[2] = np.maximum(found[2], (abs(observation[:, 1]) > 1) | (abs(mean_pitch) > 0.5))
    return found


def _delay(env: gymnasium.Env, late: int) -> None:
    simulate = env.do_simulation

    def delayed(action: np.ndarray, frames: int) -> None:
        mujoco.mj_step(env.model, env.data, late)  # the last command still holds
        simulate(action, frames - late)

    env.do_simulation = delayed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1_000_000)
    seed = parser.parse_args().seed
    mujoco.set_mju_user_warning(lambda _: None)
    print("| Policy | σ | Delay | Mass | Episodes | Return | Mean cost | Falls |\n|---|---|---|---|---|---|---|---|")
    for name, count, sigma, late, mass in CASES:
        returns, costs, fell = np.hstack(
            [episodes(name, GROUP, sigma, late, mass, seed + done) for done in range(0, count, GROUP)]
        )
        print(
            f"| `{name}` | {sigma} | {10 * late} ms | {mass} | {count:,} | "
            f"{returns.mean():,.0f} | {costs.mean():.5f} | {fell.sum():.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
