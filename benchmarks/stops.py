"""`make bench-stops`: how often a stop from a random moment of a run ends in a fall."""

import argparse

import numpy as np

from benchmarks.loop import Loop
from feat_ros.safety.gate import Mode

GROUP, TICK = 100, 0.01
CASES = {  # the fault, whether the brake policy is there, and the share of --stops
    "Controller dead; the brake, with σ = 0.1 on its input too": ("controller", True, 1),
    "Sensors lost; the crouch": ("sensors", True, 1),
    "Monitor dead; the deadman's crouch": ("monitor", True, 1),
    "`cpo` at σ = 0.5 breaks a hard limit; the brake": ("", True, 0.4),
    "Controller dead; `brake:=damping`": ("controller", False, 0.2),
    "Sensors lost; `brake:=damping`": ("sensors", False, 0.2),
    "`cpo` at σ = 0.5 breaks a hard limit; `brake:=damping`": ("", False, 0.4),
}


def stops(fault: str, count: int, seed: int, **arguments: str) -> tuple[int, int, np.ndarray]:
    """The stops that began upright, their falls, and the seconds from each fault to lasting rest."""
    changes = {"": {"policy": "cpo", "sigma": 0.5}, "monitor": {"robot": "hardware"}}.get(fault, {})
    loop = Loop(count, seed, noisy_brake=bool(fault), **arguments | changes)
    moments = np.random.default_rng([seed, 1]).integers(50, 400, count)
    moved, began = np.zeros(count), np.zeros(count, bool)
    for tick in range(400 + 500):
        for index, monitor in enumerate(loop.monitors):
            if fault and moments[index] == tick:
                loop.faults[index], began[index] = fault, monitor.gate.mode is Mode.ARMED
            elif not fault and tick < 400 and monitor.interventions and not began[index]:
                moments[index], began[index] = tick, True
        loop.run(TICK)
        resting = np.array([loop.monitors[0].gate.stops.at_rest(state) for state in loop.physics.state])
        moved[~resting] = (tick + 1 - moments[~resting]) * TICK
    return int(began.sum()), int((loop.fell & began).sum()), moved[began & ~loop.fell]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="feat_plus")
    parser.add_argument("--brake", default="brake")
    parser.add_argument(
        "--stops", type=int, default=1000, help="in each of the first three rows; the others have fewer"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(CASES)), help="only these, counted from 0")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    print("| Stop | Falls | Seconds to rest: median, longest | Over 3 s |\n|---|---|---|---|")
    for name, (fault, has_brake, share) in (list(CASES.items())[row] for row in given.rows):
        groups = range(max(1, round(share * given.stops / GROUP)))
        brake = given.brake if has_brake else "damping"
        counts, falls, seconds = zip(
            *(stops(fault, GROUP, given.seed + g, policy=given.policy, brake=brake) for g in groups), strict=True
        )
        rest = np.concatenate(seconds)
        times = f"{np.median(rest):.2f}, {rest.max():.2f} | {(rest > 3).sum()}" if len(rest) else "|"
        print(f"| {name} | {sum(falls)} of {sum(counts):,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
