"""`make bench-robot`: `train:=robot` in lockstep through ROS, on simulated robots that differ from their model."""

import argparse
import signal
import time
from pathlib import Path

import numpy as np

from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.training.evaluate import evaluate
from harness import Domain

HEAVY = {"sigma": 0.2, "mass": 1.2}
BODIES = {  # the fit has no term for bumps, lost samples or a sensor's zero
    "heavy": HEAVY,
    "bumpy": HEAVY | {"roughness": 0.02},
    "miscalibrated": HEAVY | {"dropout": 0.05, "offset_error": 0.01},
    "late": {"sigma": 0.1, "delay": 0.02, "payload": 4},
}


def adapt(out: Path, policy: str, body: dict[str, float], seed: int) -> float:
    """Returns the seconds that it took."""
    logs = out.with_name(f"{out.name}-logs")
    logs.mkdir(parents=True)
    with Domain(logs) as ros:
        began = time.monotonic()
        graph = ros.run(3600, train="robot", lockstep="true", policy=policy, seed=seed, out=out, **body)
        while "finished" not in graph.output and "ended with code" not in graph.output:
            if "To go on" in graph.output or graph.popen.poll() is not None:
                raise RuntimeError(f"a stop holds, or the graph has ended; see {graph.log}")
            time.sleep(0.5)
        seconds = time.monotonic() - began
        graph.signal(signal.SIGINT)
        graph.summary()
    return seconds


def time_on_robot(out: Path) -> tuple[float, int, int]:
    """Seconds, stops and falls."""
    seconds = stops = falls = 0
    for path in out.rglob("periods.csv"):
        records = [PeriodRecord.unpack(row) for row in np.loadtxt(path, delimiter=",", skiprows=1)]
        down = np.array([(record.driver is Driver.FAULT_STOP or record.fallen, record.fallen) for record in records])
        began = (np.diff(down.astype(int), axis=0, prepend=0) > 0).sum(0)
        seconds, stops, falls = seconds + records[-1].seconds - records[0].seconds, stops + began[0], falls + began[1]
    return seconds, stops, falls


def scores(policy: str | Path, body: dict[str, float], episodes: int) -> str:
    """Two cells: without the shield, and with it."""
    cells = []
    for shield in ("false", "true"):
        found = evaluate(policy, episodes=episodes, shield=shield, seed=1000, **body)
        error = f"; speed error {found.means['speed_error']:.3f}" if "speed_error" in found.means else ""
        cells.append(f"{found.returns.mean:,.0f}; {found.cost.mean:.4f}; {found.falls}{error}")
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-robot"))
    parser.add_argument("--policy", default="cpo")
    parser.add_argument("--bodies", nargs="+", choices=BODIES, default=list(BODIES)[:3])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--episodes", type=int, default=100)
    given = parser.parse_args()
    print("| Body | Seed | Robot time | Wall time | Stops; falls | Return; cost; falls | The same, shielded |")
    print("|---" * 7 + "|")
    for name in given.bodies:
        body = BODIES[name]
        print(f"| {name} | The source | | | | {scores(given.policy, body, given.episodes)} |", flush=True)
        for seed in given.seeds:
            wall = adapt(out := given.out.resolve() / f"{name}-seed{seed}", given.policy, body, seed)
            seconds, stops, falls = time_on_robot(out)
            times = f"{seconds:.0f} s | {wall:.0f} s | {stops}; {falls}"
            print(f"| {name} | {seed} | {times} | {scores(out, body, given.episodes)} |", flush=True)


if __name__ == "__main__":
    main()
