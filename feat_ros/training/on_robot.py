"""Learning from a running robot: measure the source, try policies in turn, then prove the last of them."""

import time
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import torch

from feat_ros.core.arrays import Array
from feat_ros.core.files import write_atomic
from feat_ros.evaluation.acceptance import Standard, lost_causes, objections
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.runtime.policy import Policy
from feat_ros.training.folder import POLICY, RunFolder
from feat_ros.training.robot_steps import BLOCK, Step, step_costs, to_batch, to_outcomes
from feat_ros.training.run import Run
from feat_ros.training.run_state import TrialState, prefixed, under

# Steps are scarce, so these buy a clearer gradient: wider exploration, shorter horizons and more trust in the critics.
DEFAULTS = {
    "steps": 200_000,
    "envs": 1,
    "batch": 2048,
    "reuse": 4,
    "least_std": 0.22,
    "gamma": 0.97,
    "lam": 0.7,
    "cost_lam": 0.7,
    "delta": 0.02,
    "damping": 0.02,
    "critic_epochs": 2,
    "minibatch": 256,
    "checkpoint_seconds": 5,
    "fall_limit": 0.2,  # the proof lasts some 40 episodes, too few ever to show 0.05
}
BASELINE_SHARE = 0.06  # of the steps, at the start, measure the source
PROOF_SHARE = 0.2  # of the steps, at the end, hold one policy to gather evidence for it
NO_UPDATE = dict.fromkeys(("kl", "recovery", "backtracks", "information", "std"), 0.0)


@dataclass
class Version:
    """A policy, the actor's weights behind it, and how it has fared on the robot."""

    policy: Policy
    weights: dict[str, Array]
    outcomes: Outcomes | None = None


class RobotTrainer:
    """`policy` is the one that the controller should be running. `good` is the last that was accepted.

    One round is far too short to show a policy good. So learning builds on any policy whose round was no lost
    cause, and goes back to the last such one after a round that was. Only `good` is written to `policy.onnx`.
    """

    def __init__(self, run: Run, folder: RunFolder) -> None:
        self.run, self.folder, self.mdp = run, folder, run.scene.mdp
        self.standard = _per_block(Standard.of(self.mdp.task, run.settings.fall_limit), self.mdp.task.episode_steps)
        self.reasons: list[str] = []  # why the last round's policy was rolled back, or not accepted at the end
        self._good = self._fallback = self._on_trial = self._version()
        self._source: Outcomes | None = None  # the source's, once `good` is another policy
        if run.state.trials:
            self._restore(run.state.trials.arrays)
        self._recent: deque[Step] = deque(maxlen=run.settings.batch * run.settings.reuse)
        self._fresh: list[Step] = []  # since the last row
        self._round: list[Step] = []  # those of them that `policy` took
        self._looked_at = 0
        self._began = self._saved = time.monotonic()

    @property
    def policy(self) -> Policy:
        return self._on_trial.policy

    @property
    def good(self) -> Policy:
        return self._good.policy

    @property
    def done(self) -> bool:
        return self.run.steps >= self.run.settings.steps

    def add(self, step: Step) -> None:
        if len(step.policy_step.memory) == self.run.learner.actor.memory_size and not self.done:
            self._recent.append(step)
            self._fresh.append(step)
            if step.policy_step.identity == self.policy.identity:
                self._round.append(step)

    def advance(self) -> dict[str, float] | None:
        """End the round if it is complete or a lost cause, and choose the next policy. Returns the row it logged."""
        run, settings, tried = self.run, self.run.settings, self._on_trial
        steps = run.steps + len(self._fresh)
        last = bool(self._fresh) and steps >= settings.steps
        complete = len(self._round) >= settings.batch
        if not (last or complete or len(self._round) >= self._looked_at + BLOCK):
            return None
        self._looked_at = len(self._round)
        evidence = self._evidence()
        self.reasons = self._lost_causes(evidence)
        rolled_back = bool(self.reasons)
        if not (last or complete or rolled_back):
            return None

        tried.outcomes = evidence
        figures = self._figures() | NO_UPDATE | {"rolled_back": int(rolled_back)}
        if rolled_back:
            self._fallback = self._good if tried is self._fallback else self._fallback
            self._try(self._good if last else self._fallback)
        elif last:
            self.reasons = self._offer(tried)
            self._try(self._good)
        else:
            self._fallback = tried
            if self._learning(steps):
                self._offer(tried)
                batch = to_batch(list(self._recent), self.mdp, run.learner.actor, settings.smooth_cost)
                figures = run.learn(batch, figures)
                self._on_trial = self._version()

        now = time.monotonic()
        row = run.record(self.folder, len(self._fresh), now - self._began, figures)
        self._fresh, self._round, self._looked_at, self._began = [], [], 0, now
        if last or now - self._saved >= settings.checkpoint_seconds:
            self.save()
        return row

    def save(self) -> None:
        """The checkpoint's actor is the good one, so an export never meets an unproven policy."""
        self._saved = time.monotonic()
        arrays = {} if self._fallback is self._good else prefixed("fallback/", self._fallback.weights)
        for prefix, outcomes in (("good/", self._good.outcomes), ("source/", self._source)):
            arrays |= prefixed(prefix, vars(outcomes)) if outcomes else {}
        self.run.state.trials = TrialState(arrays)
        self._load(self._good.weights)
        self.run.save(self.folder)
        self._load(self._on_trial.weights)
        write_atomic(self.folder.path / POLICY, self.good.data)

    def _restore(self, arrays: dict[str, Array]) -> None:
        good, source, fallback = (under(prefix, arrays) for prefix in ("good/", "source/", "fallback/"))
        self._good.outcomes = Outcomes(**good) if good else None
        self._source = Outcomes(**source) if source else None
        if fallback:
            self._load(fallback)
            self._fallback = self._on_trial = self._version()

    def _learning(self, steps: int) -> bool:
        """Whether the run is past its baseline and short of its proof."""
        total = self.run.settings.steps
        measured = sum(baseline.steps.sum() for baseline in self._baselines())
        has_candidate = self._fallback is not self._good
        return bool(measured >= BASELINE_SHARE * total or has_candidate) and steps < (1 - PROOF_SHARE) * total

    def _baselines(self) -> list[Outcomes]:
        """A candidate answers to the source as well as to the last good policy, so that the bar cannot creep."""
        return [outcomes for outcomes in (self._source, self._good.outcomes) if outcomes]

    def _evidence(self) -> Outcomes | None:
        """All that the policy on trial has done."""
        parts = [self._on_trial.outcomes, to_outcomes(self._round, self.mdp) if self._round else None]
        return Outcomes.joined([part for part in parts if part]) if any(parts) else None

    def _lost_causes(self, evidence: Outcomes | None) -> list[str]:
        if self._on_trial is self._good or not evidence:
            return []
        run, earlier = self.run, self._on_trial.outcomes
        to_come = run.settings.batch if self._learning(run.steps) else run.settings.steps - run.steps
        planned = (len(earlier) if earlier else 0) + max(1, to_come // BLOCK)
        return [
            why for baseline in self._baselines() for why in lost_causes(evidence, self.standard, baseline, planned)
        ]

    def _offer(self, version: Version) -> list[str]:
        """Make `version` the good one, or say why not."""
        if version is self._good:
            return []
        if not version.outcomes:
            return ["it never ran"]
        reasons = [why for each in self._baselines() for why in objections(version.outcomes, self.standard, each)]
        if not reasons:
            self._source = self._source or self._good.outcomes
            self._good = self._fallback = version
        return list(dict.fromkeys(reasons))

    def _version(self) -> Version:
        weights = {name: tensor.numpy().copy() for name, tensor in self.run.learner.actor.state_dict().items()}
        return Version(self.run.export(), weights)

    def _try(self, version: Version) -> None:
        self._on_trial = version
        self._load(version.weights)

    def _load(self, weights: dict[str, Array]) -> None:
        self.run.learner.actor.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def _figures(self) -> dict[str, float]:
        steps, mdp = self._fresh, self.mdp
        after, action = np.array([s.after for s in steps]), np.array([s.policy_step.action for s in steps])
        costs = step_costs(steps, mdp)
        return {
            "return": float(mdp.reward(after, action.clip(-1, 1)).mean()) * mdp.task.episode_steps,
            "cost": float(costs.mean()),
            "violations": int(costs.sum()),
            "stops": sum(step.stopped for step in steps),
        }


def _per_block(standard: Standard, episode_steps: int) -> Standard:
    """The same limits, with the chances in an episode turned into chances in a block."""
    falls, stops = (1 - (1 - chance) ** (BLOCK / episode_steps) for chance in (standard.falls, standard.stops))
    return replace(standard, falls=falls, stops=stops, unit=f"blocks of {BLOCK} steps", more="resume with more steps")
