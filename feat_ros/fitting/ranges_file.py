"""A fit as a config file for `feat transfer`."""

import textwrap

from feat_ros.fitting.fit import Fit


def headline(fit: Fit) -> str:
    before, after = (fit.trial.error(predicted) for predicted in (fit.trial.nominal, fit.trial.fitted))
    return (
        f"Fitted to {fit.seconds:.0f} s of motion. On a part that was not fitted, the error of a "
        f"{fit.trial.seconds[-1]:.2g} s prediction is {after:.3f} of the signals' spread, "
        f"where the model as it is has {before:.3f}."
    )


def ranges_file(fit: Fit) -> str:
    motors = ", ".join(f"{joint} {motor.value:.2f}" for joint, motor in fit.motors.items())
    remarks = [headline(fit), *fit.doubts, f"Each motor's strength: {motors}."]
    lines = [f"# {line}" for remark in remarks for line in textwrap.wrap(remark, 118)]
    for name, value in fit.values.items():
        low, high = (float(edge) for edge in getattr(fit.ranges, name))
        lines.append(f"{name}: [{_plain(low)}, {_plain(high)}]  # best {value:.3g}")
    return "\n".join(lines) + "\n"


def _plain(number: float) -> str:
    """Without an exponent, which YAML 1.1 would read as text."""
    return f"{number:.8f}".rstrip("0").rstrip(".")
