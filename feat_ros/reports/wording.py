"""Signals, ranges and states in the words that an operator reads."""

from collections.abc import Iterable

from feat_ros.task.definition import Bound, Task

UNITS = {  # by the end of a signal's name; the first match counts
    ("_rate", "turn_error"): "rad/s",
    ("body_velocity", "speed", "speed_error", "vx", "vy", "vz"): "m/s",
    ("velocity",): "rad/s",
    ("position", "roll", "pitch", "yaw", "tilt"): "rad",
    ("height", "lift_error"): "m",
    ("torque",): "N·m",
    ("power",): "W",
}


def unit_of(signal: str) -> str:
    if signal in ("x", "y"):
        return "m"
    if signal.startswith(("body_velocity.", "action_rate")):
        return "m/s" if signal.startswith("body") else ""
    return next((unit for endings, unit in UNITS.items() if signal.endswith(endings)), "")


def label_of(signal: str) -> str:
    words = signal.replace("_", " ").replace(".", " ")
    return f"{words} ({unit})" if (unit := unit_of(signal)) else words


def range_of(bound: Bound) -> str:
    if bound.min is None or bound.max is None:
        text = f"at most {bound.max:g}" if bound.min is None else f"at least {bound.min:g}"
    else:
        text = f"{bound.min:g} to {bound.max:g}"
    return f"{text} {unit_of(bound.signal)}".strip()


def hard_limit_of(signal: str, task: Task, further: Iterable[Bound] = ()) -> Bound | None:
    """The tightest range of `signal` outside which the monitor stops the robot."""
    bounds = [bound for bound in (*task.hard_limits, *task.upright, *further) if bound.signal == signal]
    lows, highs = ([edge for bound in bounds if (edge := getattr(bound, side)) is not None] for side in ("min", "max"))
    if not bounds:
        return None
    return bounds[0].model_copy(update={"min": max(lows, default=None), "max": min(highs, default=None)})
