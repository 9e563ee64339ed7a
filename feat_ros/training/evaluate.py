"""Evaluation from Python, with settings named as the flags of `feat evaluate` are."""

from pathlib import Path
from typing import Any

from feat_ros.core.config import validate
from feat_ros.evaluation.episodes import Evaluation, EvaluationSettings, run_episodes, scene_for, summarise
from feat_ros.runtime.policy import Policy, load_policy


def evaluate(policy: Policy | str | Path, **given: Any) -> Evaluation:
    """Run the deterministic policy. `given` are fields of `EvaluationSettings`."""
    settings = validate(EvaluationSettings, given, "evaluate")
    policy = policy if isinstance(policy, Policy) else load_policy(policy)
    scene = scene_for(policy, settings)
    return summarise(run_episodes(policy, scene, settings), scene.mdp, settings)
