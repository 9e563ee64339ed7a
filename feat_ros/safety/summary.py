"""The exit summary of a run, as figures and in words."""

from typing import Any

SUMMARY_VERSION = 1


def summarise(about: dict[str, Any], run: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """`run` holds the monitor's figures as the exit began, and `after` the same once the robot had stopped."""
    stop = {key: round(after[key] - run[key], 6) for key in ("seconds", "violations", "falls", "blind_seconds")}
    ending = {"state": after["state"], "reason": after["reason"], "final_stop": stop}
    return {"format_version": SUMMARY_VERSION, **about, **run, **ending}


def in_words(summary: dict[str, Any]) -> str:
    stop, unseen = summary["final_stop"], summary["unseen_constraints"]
    uncounted = f"; no sensor shows {', '.join(unseen)}" if unseen else ""
    speed = "unknown without odometry" if summary["speed"] is None else f"{summary['speed']:.2f} m/s"
    shielded = f"  shielded       {summary['shielded_periods']} periods, in {summary['takeovers']} takeovers\n"
    return (
        f"Summary of {summary['seconds']:g} s of robot time\n"
        f"  speed          {speed}\n"
        f"  cost           {summary['cost']:.4f}\n"
        f"  violations     {summary['violations']} in {summary['periods']} periods{uncounted}\n"
        f"{shielded if summary['shield'] else ''}"
        f"  falls          {summary['falls']}{_blindness(summary)}\n"
        f"  interventions  {summary['interventions']}\n"
        f"  stop           {summary['reason']}; "
        f"{stop['seconds']:g} s, {stop['violations']} violations, {stop['falls']} falls{_blindness(stop)}"
    )


def _blindness(figures: dict[str, Any]) -> str:
    seconds = figures["blind_seconds"]
    return f" seen; UNKNOWN for {seconds:.3g} s in which the sensors could not be trusted" if seconds else ""
