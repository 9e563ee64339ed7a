"""The methods, as presets of a run's settings, and what a run takes from its task and its source."""

from typing import Any

from feat_ros.core.config import validate
from feat_ros.core.errors import InputError, nearest
from feat_ros.learning.learner_settings import INHERITED
from feat_ros.runtime.policy import Policy
from feat_ros.task.definition import Task
from feat_ros.task.disturbance import Disturbance, covering
from feat_ros.training.run_settings import TRANSFER_STEPS, RunSettings

DEFAULT_METHOD = "robust"
USUAL_NOISE = {"sigma": 0.1}
# What a `robust` transfer keeps of its source's settings. The source's critics have learned under them.
KEPT = ("smooth_cost", "true_critics", "feedback", "margin", "gamma", "lam", "cost_lam", "end_on_fall", "fall_cost")

_PLUS = {
    "smooth_cost": True,
    "true_critics": True,
    "feedback": 0.05,
    "aim": 2,
    "gamma": 0.98,
    "lam": 0.9,
    "cost_lam": 0.7,
}
_PLUS_SOURCE = _PLUS | {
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
_ROBUST_SOURCE = _PLUS_SOURCE | {
    "sigma": (0, 0.3),
    "delay": (0, 0.008),
    "mass": (0.95, 1.15),
    "fall_cost": 40,
    "entropy": 0.01,
    "envs": 64,
    "batch": 2048,
    "fisher_samples": 512,
    "minibatch": 256,
    "delta": 0.015,
    "cooling": 1_500_000,
}
PRETRAINING: dict[str, dict[str, Any]] = {
    "robust": _ROBUST_SOURCE,
    "cpo": {},
    "feat": {},
    "cpo_plus": _PLUS_SOURCE,
    "feat_plus": _PLUS_SOURCE,
}
_WARM = {"critic_epochs": 1, "fisher_samples": 512}  # a transfer starts near its answer
_ROBUST_TRANSFER = _PLUS | {
    "end_on_fall": True,
    "aim": 1.5,
    "fall_cost": 40,
    "beta": 1000,
    "leash": 0,
    "damping": 0.02,
    "rehearse": True,
    "keep_source": True,
}
TRANSFER: dict[str, dict[str, Any]] = {
    "robust": _ROBUST_TRANSFER,
    "adapt": _ROBUST_TRANSFER | {"rehearse": False},
    "cpo": _WARM,
    "feat": _WARM | {"beta": 100},
    "cpo_plus": _WARM | _PLUS,
    "feat_plus": _WARM | _PLUS | {"beta": 300, "leash": 0},
}
SHIELD: dict[str, Any] = {
    "steps": 3_000_000,
    "settling": 2_000_000,
    "aim": 0.5,  # or it would spend its limit on reward
    "keep_source": False,
    "rehearse": False,
    "feedback": 0,  # a recovery begins in danger, so its cost stays over the limit
    "urgency": 0.5,
    "fall_cost": 40,
    "minibatch": 256,
}
ADAPTATION: dict[str, Any] = {"steps": 2_500_000, "cooling": 1_500_000, "delta": 0.025, "beta": 10_000}
# The source may be far over its limits, with no exploration left. Mere recovery steps would trade its gait away.
_REVIVAL = {
    "envs": 64,
    "batch": 2048,
    "minibatch": 256,
    "fisher_samples": 512,
    "kronecker": True,
    "cg_iterations": 1,
    "damping": 0.3,
    "entropy": 0.003,
    "urgency": 0.8,
    "aim": 0.6,
    "fall_cost": 80,
    "settling": 300_000,
}
SHIELD_NOISE = Disturbance.model_validate({"sigma": (0, 0.3)})  # at least
IMPORTED: dict[str, Any] = {"delta": 0.02, "cooling": 3_000_000, "settling": 1}  # its filter begins warm
WIDEST_FIRST_STD = 0.15  # of a copy of an imported policy
BRAKE = _PLUS | {
    "method": "cpo",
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
    """`given` over its method's preset. A run with a `source` is a transfer."""
    transfer = given.get("source") is not None
    defaults = {"method": DEFAULT_METHOD} | ({"steps": TRANSFER_STEPS, **USUAL_NOISE} if transfer else {})
    method = str((defaults | given)["method"])
    if method in TRANSFER.keys() - PRETRAINING.keys() and not transfer:
        raise InputError(f"{origin}: method: {method} is for a transfer; use `feat transfer --source`")
    if method not in TRANSFER:
        raise InputError(f"{origin}: method: unknown method '{method}'; {nearest(method, TRANSFER)}")
    return validate(RunSettings, defaults | (TRANSFER if transfer else PRETRAINING)[method] | given, origin)


def pretraining_settings(given: dict[str, Any], origin: str, task: Task) -> RunSettings:
    """`given`, over the task's own settings, over the method's."""
    resolve(task.pretraining, f"task {task.name}: pretraining")
    given = task.pretraining | given
    settings = resolve(given, origin)
    if settings.method != "robust":
        return settings
    # The recipe's wide ranges are a means. The policy is judged under what was asked for.
    asked = {name: value for name, value in given.items() if name in Disturbance.model_fields}
    return resolve({"judged_under": USUAL_NOISE | asked} | _aim_for(task, settings.smooth_cost) | given, origin)


def brake_settings(given: dict[str, Any], origin: str) -> RunSettings:
    return resolve(BRAKE | given, origin)


def transfer_settings(given: dict[str, Any], origin: str, task: Task, source: Policy) -> RunSettings:
    """`given`, over the task's own settings, over what the transfer takes from its source, over the method's.

    An imported source is treated as if it had been pre-trained as the task says.
    """
    given = task.transfer | given
    usual = pretraining_settings({}, origin, task)
    before = usual if source.is_imported else _account_of(source)
    if str(given.get("method")).lower() == "adapt":
        given = _adapting_settings(task, usual, before) | given
    taken = {"task": task.name, "shared_critics": before.shared_critics} | {
        name: getattr(before, name) for name in INHERITED
    }
    if source.is_imported:
        given = IMPORTED | {"initial_std": min(usual.initial_std, WIDEST_FIRST_STD)} | given
    if given.get("shield_for"):
        given = _shield_settings(task, usual, before, source.is_imported) | given
    asked = resolve(given, origin)
    if asked.method in ("robust", "adapt"):
        aim = _aim_for(task, asked.smooth_cost)
        taken |= aim | _kept(before, aim.get("aim", asked.aim))
    if asked.rehearse:
        taken["rehearsal"] = covering(before, before.rehearsal or before)
    settings = resolve(taken | given, origin)
    for name in INHERITED:
        widths = getattr(before, name)
        adds_filter = name == "filter_hidden" and not widths
        if getattr(settings, name) != widths and not (adds_filter or source.is_imported):
            raise InputError(
                f"{origin}: {name}: the source has {list(widths)}, and a transfer keeps that; leave it out"
            )
    return settings


def adaptation_settings(given: dict[str, Any], source: Policy) -> dict[str, Any]:
    """For a transfer into a fitted simulator. Its result must be judged against its source before a robot tries it."""
    settings = {"method": "adapt", "threads": 1} | given
    checked = transfer_settings(settings | {"source": source.origin}, "training", source.manifest.task, source)
    if checked.verdict_episodes == 0:
        raise InputError("training: verdict_episodes: no policy is tried on a robot without a verdict; leave it out")
    return settings | {"keep_source": True}


def can_gain_a_filter(task: Task) -> bool:
    return not (task.last_action or task.history or task.gait or task.estimated)


def _account_of(source: Policy) -> RunSettings:
    known = RunSettings.model_fields.keys() - {"steps"}  # a policy exported before its first update has none
    trained = {name: value for name, value in source.manifest.training.items() if name in known}
    return validate(RunSettings, trained, "the source's account of its training")


def _adapting_settings(task: Task, usual: RunSettings, source: RunSettings) -> dict[str, Any]:
    """A task with transfer settings of its own knows better how its robot learns."""
    settings = ADAPTATION | (task.transfer or _REVIVAL | {"least_std": usual.initial_std / 2})
    if not source.filter_hidden and can_gain_a_filter(task):
        settings["filter_hidden"] = _ROBUST_SOURCE["filter_hidden"]
    return settings


def _shield_settings(task: Task, usual: RunSettings, source: RunSettings, is_imported: bool) -> dict[str, Any]:
    """A shield trains under the conditions of the task's pre-training, with a state filter if it can have one."""
    settings = SHIELD | dict(covering(usual, SHIELD_NOISE)) | {"judged_under": usual.judged_under or USUAL_NOISE}
    if not source.filter_hidden and (is_imported or can_gain_a_filter(task)):
        settings["filter_hidden"] = _ROBUST_SOURCE["filter_hidden"]
    return settings


def _aim_for(task: Task, smooth_cost: bool) -> dict[str, Any]:
    """Aiming above a limit is safe only where the smooth cost is far above the 0/1 cost: across a whole range."""
    spans_range = all(None not in (c.min, c.max) and c.ramp is None for c in task.constraints.values())
    return {} if smooth_cost and spans_range else {"aim": 1}


def _kept(source: RunSettings, aim: float) -> dict[str, Any]:
    """A source that learned from the 0/1 cost gets the recipe, except where it departed from plain CPO."""
    if source.smooth_cost:
        return {name: getattr(source, name) for name in KEPT} | {"aim": min(source.aim, aim)}
    chosen = [name for name in KEPT if getattr(source, name) != RunSettings.model_fields[name].default]
    return {name: getattr(source, name) for name in chosen}
