"""The methods, as presets of a run's settings, and what a run takes from its task and its source."""

from typing import Any

from feat_ros.core.config import validate
from feat_ros.core.errors import InputError, nearest
from feat_ros.learning.learner_settings import INHERITED
from feat_ros.task.definition import Task
from feat_ros.task.manifest import Manifest
from feat_ros.training.run_settings import TRANSFER_STEPS, RunSettings

_PLUS = {
    "smooth_cost": True,
    "true_critics": True,
    "feedback": 0.05,
    "aim": 2,
    "gamma": 0.98,
    "lam": 0.9,
    "cost_lam": 0.7,
}
_ROBUST_SOURCE = _PLUS | {
    "filter_hidden": (128, 128),
    "entropy": 0.006,
    "end_on_fall": True,
    "aim": 2.5,
    "fall_cost": 10,
    "sigma": (0, 0.55),
    "gain_error": (0, 0.03),
    "offset_error": (0, 0.01),
    "dropout": (0, 0.02),
    "delay": (0, 0.012),
    "mass": (0.9, 1.25),
    "friction": (0.8, 1.2),
    "strength": (0.9, 1.1),
}
PRETRAINING: dict[str, dict[str, Any]] = {
    "cpo": {},
    "feat": {},
    "cpo_plus": _ROBUST_SOURCE,
    "feat_plus": _ROBUST_SOURCE,
}
_WARM = {"critic_epochs": 1, "fisher_samples": 512}  # a transfer starts near its answer
TRANSFER: dict[str, dict[str, Any]] = {
    "cpo": _WARM,
    "feat": _WARM | {"beta": 100},
    "cpo_plus": _WARM | _PLUS,
    "feat_plus": _WARM | _PLUS | {"beta": 300, "leash": 0},
}
BRAKE = _PLUS | {
    "steps": 10_000_000,
    "aim": 12,  # some stops begin outside the constraint
    "feedback": 0,
    "delta": 0.02,
    "gamma": 0.96,
    "initial_std": 0.3,
    "sigma": (0, 0.2),
    "offset_error": (0, 0.02),
    "delay": (0, 0.015),
    "mass": (0.85, 1.3),
    "friction": (0.7, 1.3),
    "strength": (0.8, 1.1),
}


def resolve(given: dict[str, Any], origin: str) -> RunSettings:
    """`given` over its method's preset. A run with a `source` is a transfer, by default FEAT at sigma 0.1."""
    transfer = given.get("source") is not None
    defaults = {"method": "feat", "steps": TRANSFER_STEPS, "sigma": 0.1} if transfer else {"method": "cpo"}
    method = str((defaults | given)["method"])
    if method not in TRANSFER:
        raise InputError(f"{origin}: method: unknown method '{method}'; {nearest(method, TRANSFER)}")
    return validate(RunSettings, defaults | (TRANSFER if transfer else PRETRAINING)[method] | given, origin)


def pretraining_settings(given: dict[str, Any], origin: str, task: Task) -> RunSettings:
    resolve(task.pretraining, f"task {task.name}: pretraining")
    return resolve(task.pretraining | given, origin)


def brake_settings(given: dict[str, Any], origin: str) -> RunSettings:
    return resolve(BRAKE | given, origin)


def transfer_settings(given: dict[str, Any], origin: str, task: Task, source: Manifest) -> RunSettings:
    inherited = {name: source.training.get(name) for name in INHERITED}
    method = "feat_plus" if source.training.get("smooth_cost") else "feat"
    settings = resolve({"task": task.name, "method": method} | inherited | given, origin)
    for name, value in inherited.items():
        adds_filter = name == "filter_hidden" and not value
        if list(getattr(settings, name)) != value and not adds_filter:
            raise InputError(f"{origin}: {name}: the source has {value}, and a transfer keeps that; leave it out")
    return settings
