"""`make bench-stops`: how often a stop from a random moment of a run ends in a fall."""

import argparse
from typing import NamedTuple

import numpy as np

from benchmarks.loop import TICK, Loop
from feat_ros.safety.gate import Mode

GROUP = 50
GO2 = {"config": "go2_hardware", "sigma": 0.1, "sensor_every": 2}


class Case(NamedTuple):
    fault: str  # one of Loop's, or "" to wait for a hard limit
    share: float  # of --stops
    arguments: dict[str, object]
    seconds: tuple[float, float] = (0.5, 4)  # of the policy's driving, between which the fault comes
    after: float = 4.5  # seconds for which each stop is followed


CASES = {
    "Controller dead; the brake, with σ = 0.1 on its input too": Case("controller", 1, {"noisy_brake": True}),
    "Sensors lost; the crouch": Case("sensors", 1, {}),
    "Monitor dead; the deadman's crouch": Case("monitor", 1, {"robot": "hardware"}),
    "`cpo` at σ = 0.5 breaks a hard limit; the brake": Case("", 0.4, {"policy": "cpo", "sigma": 0.5}),
    "Controller dead; `brake:=damping`": Case("controller", 0.2, {"brake": "damping"}),
    "Sensors lost; `brake:=damping`": Case("sensors", 0.2, {"brake": "damping"}),
    "Go2: controller dead": Case("controller", 1, GO2, (0.6, 1.2), 3.3),
    "Go2: sensors lost": Case("sensors", 1, GO2, (0.6, 1.2), 3.3),
    "Go2: sensors frozen": Case("frozen", 1, GO2, (0.6, 1.2), 3.3),
    "Go2: monitor dead": Case("monitor", 1, GO2, (0.6, 1.2), 3.3),
}


def stops(case: Case, count: int, seed: int) -> tuple[int, int, np.ndarray]:
    """The stops that began with the policy driving, their falls, and the seconds from each fault to lasting rest.

    A steered robot gets a command from anywhere in its trained range, on ground of any friction from 0.4 to 1.2.
    """
    loop, rng = Loop(count, seed, **case.arguments), np.random.default_rng([seed, 1])
    if loop.mdp.task.commands.any:
        loop.asked = rng.uniform(*loop.mdp.command_ranges.T, (count, 3))
        loop.physics.batch.expand("geom_friction")[:, :, 0] = rng.uniform(0.4, 1.2, (count, 1))
    while not any(monitor.gate.policy_drives for monitor in loop.monitors):
        loop.run(TICK)
    first, last = (round(seconds / TICK) for seconds in case.seconds)
    moments = rng.integers(first, last, count) if case.fault else np.full(count, last)
    moved, began = np.zeros(count), np.zeros(count, bool)
    for tick in range(last + round(case.after / TICK)):
        for index, monitor in enumerate(loop.monitors):
            if case.fault and moments[index] == tick:
                loop.faults[index], began[index] = case.fault, monitor.gate.mode is Mode.ARMED
            elif not case.fault and tick < last and monitor.interventions and not began[index]:
                moments[index], began[index] = tick, True
        loop.run(TICK)
        moving = ~loop.monitors[0].handling.at_rest(loop.physics.state)
        moved[moving] = (tick + 1 - moments[moving]) * TICK
    return int(began.sum()), int((loop.fell & began).sum()), moved[began & ~loop.fell]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", help="in place of each row's")
    parser.add_argument("--stops", type=int, default=1000, help="in most rows; some have fewer")
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(CASES)), help="only these, counted from 0")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    print("| Stop | Falls | Seconds to rest: median, longest |\n|---|---|---|")
    for name, case in (list(CASES.items())[row] for row in given.rows):
        case = case._replace(arguments=case.arguments | ({"policy": given.policy} if given.policy else {}))
        groups = range(max(1, round(case.share * given.stops / GROUP)))
        counts, falls, seconds = zip(*(stops(case, GROUP, given.seed + group) for group in groups), strict=True)
        rest = np.concatenate(seconds)
        times = f"{np.median(rest):.2f}, {rest.max():.2f}" if len(rest) else ""
        print(f"| {name} | {sum(falls)} of {sum(counts):,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
