"""`make bench-stops`: how often a stop from a random moment of a run ends in a fall."""

import argparse

import numpy as np

from benchmarks.loop import Loop
from feat_ros.runtime.gate import Mode

GROUP, TICK = 100, 0.01
CASES = {
    "brake policy, controller dead, σ = 0.1 on the brake's input too": ("controller", "brake"),
    "sensors lost": ("sensors", "brake"),
    "damping alone, controller dead": ("controller", "damping"),
    "sensors lost, no brake policy": ("sensors", "damping"),
}


def stops(fault: str, count: int, seed: int, **arguments: str) -> tuple[int, int, np.ndarray]:
    """The stops that began upright, their falls, and the seconds from each fault to lasting rest."""
    loop, rng = Loop(count, seed, noisy_brake=True, **arguments), np.random.default_rng([seed, 1])
    moments, moved, began = rng.integers(50, 400, count), np.zeros(count), np.zeros(count, bool)
    for tick in range(400 + 400):
        for index in np.flatnonzero(moments == tick):
            loop.faults[index], began[index] = fault, loop.monitors[index].gate.mode is Mode.ARMED
        loop.run(TICK)
        resting = np.array([loop.monitors[0].gate.at_rest(state) for state in loop.physics.state])
        moved[~resting] = (tick + 1 - moments[~resting]) * TICK
    return int(began.sum()), int((loop.fell & began).sum()), moved[began & ~loop.fell]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="feat_plus")
    parser.add_argument("--brake", default="brake")
    parser.add_argument("--stops", type=int, default=1000, help="with the brake; a fifth as many without")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    print("| Stop | Falls | Seconds to rest: median, longest | Over 3 s |\n|---|---|---|---|")
    for name, (fault, brake) in CASES.items():
        groups = range(max(1, given.stops // GROUP // (5 if brake == "damping" else 1)))
        brake = given.brake if brake == "brake" else brake
        counts, falls, seconds = zip(
            *(stops(fault, GROUP, given.seed + g, policy=given.policy, brake=brake) for g in groups), strict=True
        )
        rest = np.concatenate(seconds)
        times = f"{np.median(rest):.2f}, {rest.max():.2f} | {(rest > 3).sum()}"
        print(f"| {name} | {sum(falls)} of {sum(counts):,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
